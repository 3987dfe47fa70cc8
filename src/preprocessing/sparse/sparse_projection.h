// Maps a sparse point to the few dense coordinates from which a model predicts.
#pragma once

#include <array>

#include "linalg/sparse_matrix.h"
#include "runtime/json.h"

namespace pgc {

enum class ProjectionKind : uint8_t {
  // The scores of principal components.
  components,
  // The distance to each cluster's center.
  centers,
  // The same, and then the component of the nearest training row.
  neighbors,
};
inline constexpr std::array<std::string_view, 3> kProjectionKindNames{"components", "centers", "neighbors"};

// If `is_normalized`, points have unit length, distances are cosine distances, and the scores of principal
// components are normalized too.
class SparseProjection {
 public:
  // `loadings` has a row per term. `mean_scores` are the scores of the mean point.
  static SparseProjection make_components(SparseMatrix loadings, Buffer<double> mean_scores,
                                          bool is_normalized);
  // `prototypes` has a row for each center, and then one for each of `row_components`.
  static SparseProjection make_prototypes(const SparseMatrix& prototypes, Buffer<int32_t> row_components,
                                          bool is_normalized);
  static SparseProjection load(JsonView saved, ProjectionKind kind, size_t term_count, bool is_normalized);
  Json save() const;

  ProjectionKind get_kind() const { return kind_; }
  size_t get_coordinate_count() const {
    return basis_.column_count - row_components_.size() + (kind_ == ProjectionKind::neighbors ? 1 : 0);
  }
  size_t estimate_entry_cost() const { return 16 + std::min<size_t>(2 * basis_.column_count, 4096); }
  size_t estimate_point_cost() const { return 64 + 8 * basis_.column_count; }

  // `unseen_squared_norm` is that of the point's terms that the projection lacks.
  void project_point(SparseVector point, double unseen_squared_norm, Buffer<double>& scratch,
                     double* coordinates) const;

 private:
  ProjectionKind kind_ = ProjectionKind::components;
  bool is_normalized_ = false;
  // A row per term, with ascending indices, and a column per principal component or prototype.
  SparseMatrix basis_;
  // Indexed by column: the mean score, or the squared norm of the prototype.
  Buffer<double> constants_;
  Buffer<int32_t> row_components_;
};

// From the dot product and the squared norms of two vectors: their cosine distance if `is_normalized`, and
// otherwise their Euclidean distance.
double compute_sparse_distance(double dot_product, double squared_norm, double other_squared_norm,
                               bool is_normalized);

}  // namespace pgc
