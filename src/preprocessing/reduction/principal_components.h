// Weighted principal component analysis of points, in one-hot coordinates.
#pragma once

#include "distance/points.h"
#include "runtime/json.h"

namespace pgc {

class PrincipalComponents {
 public:
  enum class Accuracy : uint8_t {
    // Exact up to limits::kMaxCovarianceFeatures one-hot dimensions.
    high,
    // The components only span most of the variance that the exact ones do.
    low
  };

  // Fits min(max_count, one-hot dimensions) components to the first space.dims() coordinates of `points`,
  // which have no missing values. `max_count` is at most limits::kMaxCovarianceFeatures.
  PrincipalComponents(const Points& points, const MetricSpace& space, size_t max_count, Accuracy accuracy);
  // A loaded object has no variances.
  PrincipalComponents(JsonView saved, const MetricSpace& space);
  void save(Json& saved) const;

  size_t size() const { return basis_.column_count(); }
  // Removes all but the first `count` components.
  void truncate(size_t count);
  // The unit vector of a component, whose largest element is positive.
  Buffer<double> get_direction(size_t component) const;
  std::span<const double> get_mean() const { return mean_; }
  // Indexed by component, in descending order. 0 beyond the rank of the points.
  std::span<const double> get_variances() const { return variances_; }
  // Indexed by one-hot dimension.
  std::span<const double> get_input_variances() const { return input_variances_; }
  double compute_total_variance() const;

  // Writes size() scores.
  void project_point(const double* point, Buffer<double>& scratch, double* scores) const;
  // One row of scores for each row of `coords`.
  Matrix project_points(const Matrix& coords) const;
  // For components of the numeric coordinates alone. Keeps the categories and weights.
  Points replace_numeric_coordinates(const Points& points) const;
  size_t estimate_point_cost() const { return 64 + space_.dims() * (2 + size() / 2); }

 private:
  void compute_input_moments(const Points& points, std::span<const double> fractions);
  void iterate_subspace(const Points& points, std::span<const double> fractions, size_t count,
                        size_t iteration_count);
  Matrix multiply_covariance(const Points& points, std::span<const double> fractions) const;
  // `directions` has one row per component.
  void set_basis(const Matrix& directions, size_t count);
  void compute_category_offsets();

  MetricSpace space_;
  Buffer<double> mean_;
  // One row per one-hot dimension, and one column per component.
  Matrix basis_;
  // The scores of the categorical part of `mean_`.
  Buffer<double> category_offsets_;
  Buffer<double> variances_;
  Buffer<double> input_variances_;
};

// Negates `vector` if its element of largest magnitude is negative.
void normalize_sign(std::span<double> vector);

}  // namespace pgc
