// The distinct rows of a sparse column as weighted points.
#pragma once

#include "linalg/sparse_matrix.h"
#include "preprocessing/sparse/term_weighting.h"
#include "preprocessing/table_statistics.h"
#include "table/sparse_rows.h"

namespace pgc {

// Points are in hash order, and terms in the order of their first occurrence among them, so neither depends
// on the row order.
struct SparseDataset {
  // `table` has only a sparse column. Requires `statistics.fitted_count` > 0.
  SparseDataset(const FeatureTable& table, const TableStatistics& statistics,
                const PreprocessingOptions& options);

  size_t size() const { return weights.size(); }
  std::string_view get_term(size_t term_index) const {
    return rows_->get_terms().get_text(term_ids_[term_index]);
  }
  // The input numbers of a point, in the order of its entries in `points`.
  std::span<const double> get_numbers(size_t point) const {
    return rows_->get_numbers(value_indices_[point]);
  }

  SparseType type;
  TermWeighting weighting;
  // A row per point and a column per term.
  SparseMatrix points;
  Buffer<double> weights;
  // kNoPoint for a row that is not fitted.
  Buffer<uint32_t> row_to_point;
  // Indexed by term; empty unless weighting.has_idf().
  Buffer<double> idf;

 private:
  void index_terms();
  void compute_idf();

  std::shared_ptr<const SparseRows> rows_;
  // The index in `rows_` of each point, and the ID of each term.
  Buffer<uint32_t> value_indices_;
  Buffer<uint32_t> term_ids_;
};

// The weighted mean of the points of each cluster, with a row per cluster. A negative label is in no cluster.
// `labels` may cover only the leading points.
SparseMatrix compute_sparse_means(const SparseDataset& dataset, std::span<const int32_t> labels,
                                  size_t cluster_count);

}  // namespace pgc
