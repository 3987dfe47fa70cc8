// The fitted mapping from a sparse value to the dense features of its model: first the values of a few
// reported terms, which have no coordinates, and then the latent features that a SparseProjection computes.
// Everything that reads rows for a model therefore sees an ordinary, narrow table.
#pragma once

#include "preprocessing/encoding.h"
#include "preprocessing/sparse/sparse_dataset.h"
#include "preprocessing/sparse/sparse_projection.h"

namespace pgc {

class SparseEncoding {
 public:
  // The buffers of encode_value(), for one thread.
  struct Scratch {
    Buffer<uint32_t> indices;
    Buffer<double> weighted;
    Buffer<float> coordinates;
    Buffer<double> products;
  };

  // It has no reported terms at first.
  SparseEncoding(const SparseDataset& dataset, SparseProjection projection);
  // Only a model with a state has the terms and the projection.
  SparseEncoding(JsonView saved, std::span<const Feature> features, const PreprocessingOptions& options,
                 bool has_state);
  Json save(bool with_state) const;

  // `term_indices` are distinct columns of the dataset.
  void set_reported_terms(std::span<const uint32_t> term_indices);

  SparseType get_type() const { return type_; }
  ProjectionKind get_kind() const { return kind_; }
  bool is_normalized() const { return weighting_.is_normalized(); }
  size_t get_reported_count() const { return reported_count_; }
  size_t get_feature_count() const { return reported_count_ + latent_count_; }
  // Requires a state.
  std::string_view get_reported_term(size_t feature_index) const {
    return terms_.get_text(reported_terms_[feature_index]);
  }
  // For the column `decisions` of cluster.info.
  std::string describe_decisions() const;

  // Writes get_feature_count() values. If rows are normalized, a value without a known term has no direction,
  // and they are all NaN.
  void encode_value(std::span<const TermValue> entries, Scratch& scratch, double* features) const;
  // Converts the rows of a table that has SparseRows.
  FeatureTable encode_table(const FeatureTable& table, IndexRange rows) const;

 private:
  static constexpr uint32_t kNotReported = UINT32_MAX;

  SparseType type_;
  ProjectionKind kind_;
  TermWeighting weighting_;
  size_t reported_count_ = 0;
  size_t latent_count_;
  TermDictionary terms_;
  // Indexed by term; empty unless weighting_.has_idf(). An unseen term has the maximum.
  Buffer<double> idf_;
  double unseen_idf_ = 1;
  Buffer<uint32_t> reported_terms_;
  // Indexed by term: its index in `reported_terms_`, or kNotReported.
  Buffer<uint32_t> feature_indices_;
  std::optional<SparseProjection> projection_;
};

// The number of leading features that users see: all but the latent ones.
size_t count_visible_features(const Encoding& encoding);

// Throws unless `columns` are one sparse column of the type that `encoding` was fitted on, or neither is
// sparse.
void validate_sparse_columns(const Encoding& encoding, std::span<const Column> columns);

// Throws if `encoding` is sparse. `action` completes "cannot ...".
void reject_sparse_encoding(const Encoding& encoding, std::string_view action, std::string_view hint);

}  // namespace pgc
