// How the numbers of a sparse value become the coordinates of a point: a transform, the inverse document
// frequency (IDF) of the term, and then normalization to unit length.
#pragma once

#include <cmath>

#include "preprocessing/preprocessing_options.h"
#include "table/column_selection.h"
#include "table/feature_table.h"

namespace pgc {

class TermWeighting {
 public:
  TermWeighting(SparseType type, const PreprocessingOptions& options);

  bool has_idf() const { return type_ == SparseType::tsvector; }
  bool is_normalized() const { return is_normalized_; }
  double transform_number(double number) const {
    if (type_ == SparseType::tsvector) return transform_count(number);
    if (transform_ == Transform::Kind::none) return number;
    const double magnitude = std::abs(number);
    return std::copysign(transform_ == Transform::Kind::log ? std::log1p(magnitude) : std::sqrt(magnitude),
                         number);
  }
  // Writes `weighted`, normalized if is_normalized(). `unseen_squared_norm` is that of further elements.
  // Returns the factor that it applied.
  double scale_vector(std::span<const double> weighted, double unseen_squared_norm, float* coordinates) const;
  // What `centers`, `profile` and `rules` report for a term: for a tsvector, only that it occurs.
  double get_reported_value(double number) const { return type_ == SparseType::tsvector ? 1 : number; }

 private:
  // 1 + ln(count).
  static double transform_count(double count);

  SparseType type_;
  Transform::Kind transform_;
  bool is_normalized_;
};

// A sparse column must be the only feature.
std::vector<ColumnProblem> find_mixed_sparse_columns(const FeatureTable& table);

// Throws unless the sparse column of `table` is its only column, and `options` apply to it.
void validate_sparse_table(const FeatureTable& table, const PreprocessingOptions& options);

}  // namespace pgc
