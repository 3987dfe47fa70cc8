// The last step of an Encoding, which reduces a metric to the Euclidean one: normalization for cosine and
// correlation, Cholesky whitening for Mahalanobis, and embedding in the unit sphere for haversine. If
// haversine has further features, such as a time, the sphere has the Earth's radius and they keep their
// coordinates.
#pragma once

#include "distance/compact_points.h"
#include "runtime/json.h"

namespace pgc {

// Indices of features or of numeric dimensions.
struct PositionIndices {
  size_t latitude = 0;
  size_t longitude = 1;

  bool contains(size_t index) const { return index == latitude || index == longitude; }
};

class MetricTransform {
 public:
  MetricTransform() = default;
  // `covariance` is for Mahalanobis; if absent, it is estimated from `points`.
  MetricTransform(Metric metric, const Points& points, const std::optional<Matrix>& covariance,
                  PositionIndices position_dims);
  MetricTransform(Metric metric, JsonView model, size_t numeric_dims);
  void save(Json& model) const;

  bool is_identity() const;
  // Haversine replaces the position with x and y, and appends z.
  size_t get_output_dims(size_t numeric_dims) const {
    return metric_ == Metric::haversine ? numeric_dims + 1 : numeric_dims;
  }
  // Empty unless the metric is haversine.
  std::optional<PositionIndices> get_position_dims() const;
  // The numeric dimension that holds a longitude, if any.
  std::optional<size_t> get_longitude_index() const;
  // For Mahalanobis: element (j, i) is the factor of input j in output i, which is 0 if i < j.
  const Matrix& get_whitening() const { return whitening_; }
  size_t estimate_point_cost(size_t numeric_dims) const {
    return numeric_dims * (metric_ == Metric::mahalanobis ? numeric_dims : 8) + 128;
  }

  // Both operate in place; `point` must hold get_output_dims(numeric_dims) values.
  void apply(double* point, size_t numeric_dims) const;
  // Does not restore the norm that normalization removed.
  void apply_inverse(double* point, size_t numeric_dims) const;

 private:
  Metric metric_ = Metric::euclidean;
  // The Cholesky factor of the covariance, and its inverse in column-major order.
  Matrix factor_;
  Matrix whitening_;
  PositionIndices position_dims_;
};

// Scales `values` to unit Euclidean norm, unless all are 0. Returns the factors that it applied.
Normalization normalize_vector(double* values, size_t count);

}  // namespace pgc
