#include "methods/soft/parameters.h"

#include <cmath>
#include <numeric>

#include "linalg/scatter_accumulator.h"
#include "methods/capabilities/distributed_iteration.h"
#include "preprocessing/metric_transform.h"
#include "runtime/limits.h"

namespace pgc::soft {
namespace {

// A smaller sum of weighted memberships is rounding noise or close to underflow.
constexpr double kMinMembershipSum = 1e-250;
constexpr double kMinPrior = 1e-100;

// The valid ranges of stored parameters. Extrapolation can move a center slightly outside the range of the
// points.
constexpr double kMaxCoordinate = 1e10 * limits::kMaxMagnitude;
constexpr double kMaxCovariance = 1e300;
constexpr double kMinSize = 1e-300;
constexpr double kMaxSize = 1e300;

ClusterParameters make_zero_parameters(const FeatureLayout& layout, size_t cluster_count) {
  return {Matrix(cluster_count, layout.get_numeric_dims(), 0.0),
          Matrix(cluster_count, layout.level_count, 0.0), Matrix(cluster_count, 0), Matrix(cluster_count, 0)};
}

void add_point(const FeatureLayout& layout, const double* point, double weight, ClusterParameters& parameters,
               size_t c) {
  for (size_t j = 0; j < layout.get_numeric_dims(); ++j) parameters.centers[c][j] += weight * point[j];
  for (size_t q = 0; q < layout.get_category_count(); ++q) {
    const size_t slot = layout.get_slot(q, point[layout.get_numeric_dims() + q]);
    if (slot < layout.level_count) parameters.frequencies[c][slot] += weight;
  }
}

void estimate_covariance(const FeatureLayout& layout, const SufficientStatistics& statistics, size_t c,
                         CenterUpdate center_update, double* out) {
  const double inverse_weight = 1 / statistics.get_membership_sum(c);
  const double* product = statistics.get_second_moments(c);
  const auto get_mean_shift = [&](size_t j) {
    return center_update == CenterUpdate::recompute ? statistics.get_first_moments(c)[j] * inverse_weight : 0;
  };
  for (size_t i = 0; i < layout.continuous_dims; ++i) {
    for (size_t j = 0; layout.form == CovarianceForm::full && j < i; ++j)
      out[i * layout.continuous_dims + j] = out[j * layout.continuous_dims + i] =
          *product++ * inverse_weight - get_mean_shift(i) * get_mean_shift(j);
    out[layout.get_variance_index(i)] = *product++ * inverse_weight - get_mean_shift(i) * get_mean_shift(i);
  }
}

Buffer<double> compute_mean_covariance(const ClusterParameters& parameters) {
  Buffer<double> mean(parameters.covariances.column_count(), 0.0);
  for_each_index({0, parameters.get_cluster_count()}, mean.size(), [&](size_t c) {
    for (size_t j = 0; j < mean.size(); ++j) mean[j] += parameters.sizes[c][0] * parameters.covariances[c][j];
  });
  return mean;
}

Matrix load_rows(JsonView saved, std::string_view name, size_t row_count, size_t column_count,
                 double min_value, double max_value) {
  if (column_count == 0) return {row_count, 0};
  Matrix matrix(0, column_count);
  const std::vector<JsonView> rows = saved[name].get_items(row_count, row_count);
  for_each_index({0, row_count}, 256 + 16 * column_count, [&](size_t i) {
    rows[i].read_numbers({matrix.add_row(), column_count}, min_value, max_value);
  });
  return matrix;
}

// A full covariance is saved as its lower triangle, row by row.
Json save_covariances(const Matrix& covariances, const FeatureLayout& layout) {
  if (layout.form != CovarianceForm::full) return covariances;
  const size_t dims = layout.continuous_dims;
  Json saved = Json::make_array();
  Buffer<double> triangle(layout.get_second_moment_count());
  for_each_index({0, covariances.row_count()}, 256 + 16 * triangle.size(), [&](size_t c) {
    double* output = triangle.data();
    for (size_t i = 0; i < dims; ++i) output = std::copy_n(covariances[c] + i * dims, i + 1, output);
    saved.push_back(triangle);
  });
  return saved;
}

Matrix load_covariances(JsonView saved, const FeatureLayout& layout, size_t cluster_count) {
  const auto load = [&](size_t column_count) {
    return load_rows(saved, "covariances", cluster_count, column_count, -kMaxCovariance, kMaxCovariance);
  };
  const size_t size = layout.get_covariance_size();
  // Format 1 has the whole matrices.
  if (size == layout.get_second_moment_count() ||
      saved["covariances"].get_items(cluster_count, cluster_count)[0].count_items(1, size) == size)
    return load(size);
  const Matrix triangles = load(layout.get_second_moment_count());
  Matrix covariances(cluster_count, size, 0.0);
  for_each_index({0, cluster_count}, 2 * size,
                 [&](size_t c) { add_triangle(triangles[c], layout.continuous_dims, covariances[c]); });
  return covariances;
}

}  // namespace

ClusterParameters make_parameters_from_points(const Matrix& points, const MetricSpace& space) {
  const FeatureLayout layout(space, CovarianceForm::spherical);
  ClusterParameters parameters = make_zero_parameters(layout, points.row_count());
  for_each_index({0, points.row_count()}, 4 * points.column_count(),
                 [&](size_t c) { add_point(layout, points[c], 1, parameters, c); });
  normalize_frequencies(layout, parameters, 0);
  return parameters;
}

ClusterParameters make_parameters_from_labels(const Points& points, std::span<const int32_t> labels,
                                              size_t cluster_count) {
  const FeatureLayout layout(points.space, CovarianceForm::spherical);
  ClusterParameters parameters = make_zero_parameters(layout, cluster_count);
  Buffer<double> weights(cluster_count, 0.0);
  for_each_index({0, points.size()}, 4 * points.dims(),
                 [&](size_t i) { weights[labels[i]] += points.weights[i]; });
  for_each_index({0, points.size()}, 4 * points.dims(), [&](size_t i) {
    add_point(layout, points[i], points.weights[i] / weights[labels[i]], parameters, labels[i]);
  });
  normalize_centers(layout, parameters);
  return parameters;
}

ClusterParameters run_maximization_step(const FeatureLayout& layout, const ClusterParameters& current,
                                        const SufficientStatistics& statistics, CenterUpdate center_update) {
  const size_t cluster_count = current.get_cluster_count();
  const bool has_covariances = current.covariances.column_count() == layout.get_covariance_size();
  ClusterParameters next{
      current.centers, current.frequencies,
      has_covariances ? current.covariances : Matrix(cluster_count, layout.get_covariance_size(), 0.0),
      Matrix(cluster_count, 1)};
  const size_t cycle_estimate =
      8 * (layout.get_numeric_dims() + layout.get_covariance_size() + layout.level_count);
  for_each_index({0, cluster_count}, cycle_estimate, [&](size_t c) {
    next.sizes[c][0] = statistics.get_membership_sum(c);
    if (!(statistics.get_membership_sum(c) > kMinMembershipSum)) return;
    if (center_update == CenterUpdate::recompute) {
      for (size_t j = 0; j < layout.get_numeric_dims(); ++j)
        next.centers[c][j] += statistics.get_first_moments(c)[j] / statistics.get_membership_sum(c);
    }
    if (layout.form != CovarianceForm::spherical)
      estimate_covariance(layout, statistics, c, center_update, next.covariances[c]);
    std::copy_n(statistics.get_level_sums(c), layout.level_count, next.frequencies[c]);
  });
  normalize_frequencies(layout, next, 0);
  normalize_priors(next);
  if (has_covariances) return next;
  const Buffer<double> mean = compute_mean_covariance(next);
  for_each_index({0, cluster_count}, mean.size(), [&](size_t c) {
    if (!(statistics.get_membership_sum(c) > kMinMembershipSum)) next.covariances.set_row(c, mean.data());
  });
  return next;
}

void pool_covariances(ClusterParameters& parameters, double fraction) {
  const Buffer<double> mean = compute_mean_covariance(parameters);
  for_each_index({0, parameters.get_cluster_count()}, 2 * mean.size(), [&](size_t c) {
    double* covariance = parameters.covariances[c];
    for (size_t j = 0; j < mean.size(); ++j)
      covariance[j] = (1 - fraction) * covariance[j] + fraction * mean[j];
  });
}

void normalize_frequencies(const FeatureLayout& layout, ClusterParameters& parameters,
                           double min_relative_frequency) {
  if (layout.level_count == 0) return;
  for_each_index({0, parameters.get_cluster_count()}, 8 * layout.level_count, [&](size_t c) {
    for (size_t q = 0; q < layout.get_category_count(); ++q) {
      const IndexRange levels = layout.get_level_range(q);
      const std::span frequencies = parameters.frequencies.get_row(c).subspan(levels.begin, levels.size());
      const double total = std::accumulate(frequencies.begin(), frequencies.end(), 0.0);
      const double uniform_frequency = 1 / static_cast<double>(frequencies.size());
      for (double& frequency : frequencies)
        frequency = total > 0 ? std::max(frequency / total, min_relative_frequency * uniform_frequency)
                              : uniform_frequency;
    }
  });
}

void normalize_centers(const FeatureLayout& layout, ClusterParameters& parameters) {
  normalize_frequencies(layout, parameters, 0);
  if (!layout.space.is_on_sphere()) return;
  for_each_index({0, parameters.get_cluster_count()}, 4 * layout.get_numeric_dims(),
                 [&](size_t c) { normalize_vector(parameters.centers[c], layout.get_numeric_dims()); });
}

void normalize_priors(ClusterParameters& parameters) {
  const std::span priors = parameters.sizes.get_values();
  const double total = std::accumulate(priors.begin(), priors.end(), 0.0);
  for (double& prior : priors)
    prior = total > 0 ? std::max(prior / total, kMinPrior) : 1 / static_cast<double>(priors.size());
}

Json save_parameters(const ClusterParameters& parameters, const FeatureLayout& layout,
                     std::string_view sizes_key) {
  Json saved = Json::make_object();
  saved.set("components", parameters.get_cluster_count());
  if (parameters.centers.column_count() > 0) saved.set("centers", parameters.centers);
  if (parameters.frequencies.column_count() > 0) saved.set("shares", parameters.frequencies);
  if (parameters.covariances.column_count() > 0)
    saved.set("covariances", save_covariances(parameters.covariances, layout));
  if (!sizes_key.empty()) saved.set(sizes_key, parameters.sizes.get_values());
  return saved;
}

ClusterParameters load_parameters(JsonView saved, const FeatureLayout& layout, std::string_view sizes_key) {
  const auto cluster_count = static_cast<size_t>(saved["components"].get_integer(1, limits::kMaxClusters));
  ClusterParameters parameters{
      load_rows(saved, "centers", cluster_count, layout.get_numeric_dims(), -kMaxCoordinate, kMaxCoordinate),
      load_rows(saved, "shares", cluster_count, layout.level_count, 0, 1),
      load_covariances(saved, layout, cluster_count), Matrix(cluster_count, sizes_key.empty() ? 0 : 1)};
  if (sizes_key.empty()) return parameters;
  std::ranges::transform(saved[sizes_key].get_items(cluster_count, cluster_count), parameters.sizes[0],
                         [](JsonView size) { return size.get_number(kMinSize, kMaxSize); });
  return parameters;
}

void validate_parameters(const ClusterParameters& parameters, std::string_view sizes_key) {
  validate_range("centers", parameters.centers.get_values(), -kMaxCoordinate, kMaxCoordinate);
  validate_range("shares", parameters.frequencies.get_values(), 0, 1);
  validate_range("covariances", parameters.covariances.get_values(), -kMaxCovariance, kMaxCovariance);
  validate_range(sizes_key, parameters.sizes.get_values(), kMinSize, kMaxSize);
}

}  // namespace pgc::soft
