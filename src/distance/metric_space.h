// Distances between points. Preprocessing reduces each metric to a norm (cosine is Euclidean on unit vectors,
// Gower is Manhattan on range-scaled features), so methods handle only norms.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/buffer.h"

namespace pgc {

enum class Metric : uint8_t {
  euclidean,
  manhattan,
  chebyshev,
  minkowski,
  mahalanobis,
  cosine,
  correlation,
  hamming,
  jaccard,
  gower,
  haversine,
  precomputed,
};
inline constexpr std::array<std::string_view, 12> kMetricNames{
    "euclidean",   "manhattan", "chebyshev", "minkowski", "mahalanobis", "cosine",
    "correlation", "hamming",   "jaccard",   "gower",     "haversine",   "precomputed"};

enum class Norm : uint8_t {
  euclidean,
  manhattan,
  chebyshev,
  minkowski,
  jaccard,
  // Manhattan over the coordinates that are not NaN. Only get_kernel_norm() returns it.
  partial_manhattan,
};

inline constexpr double kEarthRadiusMeters = 6'371'008.8;

// Bounds the factor by which missing values increase a reduced distance, so that the result stays finite.
inline constexpr double kMaxMissingFactor = 1e15;

// A coordinate that stores a level index from 0, or -1 for a value that did not occur in the fit.
struct Category {
  uint32_t level_count = 0;
  // Two different levels contribute the same as two numeric values that differ by this amount.
  double mismatch_distance = 1;
};

// A point has `numeric_dims` numeric coordinates, then one level index for each category.
struct MetricSpace {
  Metric metric = Metric::euclidean;
  size_t numeric_dims = 0;
  Buffer<Category> categories = {};
  double p = 2;
  // Gower's and Hamming's distances are means over the features.
  double divisor = 1;
  // If not empty, each dimension's part of `divisor`, and a coordinate may be NaN. Two points are then
  // compared in the dimensions that both have (Gower, 1971), and have distance 1 if there is none. This
  // violates the triangle inequality, and different points can have distance 0.
  Buffer<double> dimension_weights = {};

  size_t dims() const { return numeric_dims + categories.size(); }
  bool accepts_missing_values() const { return !dimension_weights.empty(); }
  // Always false unless accepts_missing_values().
  bool has_missing_value(const double* point) const;
  // The factor from the sum of the differences in the dimensions that `point` has to its reduced distance
  // from a complete point. At least 1.
  double compute_missing_factor(const double* point) const;
  Norm get_norm() const;
  Norm get_kernel_norm() const { return accepts_missing_values() ? Norm::partial_manhattan : get_norm(); }
  // Whether to_distance() is the square root.
  bool is_reduced_distance_squared() const { return get_norm() == Norm::euclidean && !is_on_sphere(); }
  bool is_on_sphere() const {
    return metric == Metric::cosine || metric == Metric::correlation || has_arc_distances();
  }
  // With further features, haversine is Euclidean in meters: see MetricTransform.
  bool has_arc_distances() const { return metric == Metric::haversine && numeric_dims <= 3; }

  // The reduced distance is monotone in the distance and faster to compute; for the Euclidean norm it is the
  // square. It is summed in coordinate order without fused multiply-adds, so this function and
  // compute_reduced_distances are bit-identical on every CPU.
  double compute_reduced_distance(const double* a, const double* b) const;
  // From `point` to `count` column-major points: coordinate j of point i is columns[j * stride + i]. `stride`
  // and the length of `out` must be at least get_padded_count(count); elements beyond `count` are ignored.
  void compute_reduced_distances(const double* point, const double* columns, size_t stride, size_t count,
                                 double* out) const {
    compute_reduced_distances({&point, 1}, columns, stride, count, out, 0);
  }
  // The same from several points, with one row of `out` for each.
  void compute_reduced_distances(std::span<const double* const> points, const double* columns, size_t stride,
                                 size_t count, double* out, size_t out_stride) const;
  static constexpr size_t get_padded_count(size_t count) { return (count + 7) / 8 * 8; }

  // Converts to the user-visible distance, in the units of the metric.
  double to_distance(double reduced_distance) const;
  // Applies to_distance in place to up to get_padded_count(count) elements.
  void to_distances(double* reduced_distances, size_t count) const;
  double compute_distance(const double* a, const double* b) const {
    return to_distance(compute_reduced_distance(a, b));
  }
  // The maximum reduced distance that converts to at most `distance`.
  double to_reduced_radius(double distance) const;
};

}  // namespace pgc
