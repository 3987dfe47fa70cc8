#include "quality/quality_metrics.h"

#include <cmath>

#include "distance/euclidean.h"
#include "distance/one_hot.h"
#include "linalg/decompositions.h"
#include "methods/capabilities/membership_predictor.h"
#include "quality/discriminants.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

double compute_davies_bouldin(const Centroids& centroids, const SumsOfSquares& sums_of_squares) {
  const Matrix& means = centroids.means;
  const double sum =
      parallel_sum(means.row_count(), means.row_count() * (24 + means.column_count() / 4), [&](size_t a) {
        double max_ratio = 0;
        for (size_t b = 0; b < means.row_count() && centroids.weights[a] > 0; ++b) {
          if (b == a || centroids.weights[b] == 0) continue;
          const double radius_sum = sums_of_squares.radii[a] + sums_of_squares.radii[b];
          if (radius_sum > 0)
            max_ratio = std::max(max_ratio, radius_sum / std::sqrt(compute_squared_distance(
                                                             means[a], means[b], means.column_count())));
        }
        return max_ratio;
      });
  return sum / static_cast<double>(centroids.nonempty_count);
}

double compute_determinant(const Matrix& scatter) {
  const std::optional<Matrix> lower = factor_cholesky(scatter);
  if (!lower) return 0;
  double log_determinant = 0;
  for (size_t j = 0; j < scatter.row_count(); ++j) {
    const double residual = (*lower)[j][j] * (*lower)[j][j];
    // The residual of a linearly dependent coordinate is rounding error.
    if (residual <= 1e-12 * scatter[j][j]) return 0;
    log_determinant += std::log(residual);
  }
  return std::exp(log_determinant);
}

// Per component: the sums of u^m * x, u^m and u^m * |x|^2, where m is `fuzziness`. Then three totals: u^2, -u
// * log(u) and the weight.
Buffer<double> compute_membership_sums(const Points& points, Labels labels, const FittedState& fitted,
                                       double fuzziness) {
  const size_t component_count = fitted.get_component_count();
  const size_t dims = get_one_hot_dims(points.space);
  const size_t stride = dims + 2;
  const size_t cost = fitted.estimate_batch_cost() + component_count * (64 + dims);
  return parallel_sums(
      points.size(), cost, component_count * stride + 3, [&](IndexRange block, double* partial) {
        Matrix memberships(block.size(), component_count);
        fitted.get_membership_predictor()->predict_memberships(points[block.begin], block.size(),
                                                               memberships[0], nullptr);
        OneHotEncoder encoder(points.space);
        // Center on one of the points to avoid cancellation from a large common offset.
        const Buffer<double> origin(std::span(encoder(points[0]), dims));
        Buffer<double> difference(dims);
        double* totals = partial + component_count * stride;
        for (size_t i = block.begin; i < block.end; ++i) {
          if (labels[i] < 0) continue;
          const double weight = points.weights[i];
          std::ranges::transform(std::span(encoder(points[i]), dims), origin, difference.begin(),
                                 std::minus());
          const double squared_norm = compute_dot_product(difference, difference.data());
          for (size_t c = 0; c < component_count; ++c) {
            const double u = memberships[i - block.begin][c];
            if (!(u > 0)) continue;
            const double weighted_membership = weight * (fuzziness == 2 ? u * u : std::pow(u, fuzziness));
            accumulate_weighted_point(difference.data(), weighted_membership, dims, partial + c * stride);
            partial[c * stride + dims + 1] += weighted_membership * squared_norm;
            totals[0] += weight * u * u;
            totals[1] -= weight * u * std::log(u);
          }
          totals[2] += weight;
        }
      });
}

double compute_min_squared_distance(const Matrix& centers) {
  const size_t center_count = centers.row_count();
  return parallel_reduce(
      center_count, center_count * (8 + centers.column_count() / 4), 1,
      std::numeric_limits<double>::infinity(),
      [&](IndexRange block, double* minimum) {
        for (size_t a = block.begin; a < block.end; ++a) {
          for (size_t b = 0; b < a; ++b)
            *minimum =
                std::min(*minimum, compute_squared_distance(centers[a], centers[b], centers.column_count()));
        }
      },
      [](double a, double b) { return std::min(a, b); })[0];
}

}  // namespace

QualityMetrics compute_quality_metrics(const Points& points, Labels labels, size_t silhouette_sample_size,
                                       const std::optional<Points>& partial_points) {
  const ProgressPhase phase("computing quality metrics");
  const Centroids centroids(points, labels);
  QualityMetrics metrics;
  metrics.cluster_count = centroids.nonempty_count;
  if (centroids.nonempty_count == 0) return metrics;
  metrics.silhouette =
      estimate_silhouette(partial_points ? *partial_points : points, labels, silhouette_sample_size);

  const SumsOfSquares sums_of_squares(points, labels, centroids);
  const auto cluster_count = static_cast<double>(centroids.nonempty_count);
  metrics.trace_w = sums_of_squares.within;
  if (centroids.nonempty_count > 1) {
    const double ratio = sums_of_squares.between / sums_of_squares.within;
    metrics.deviation_ratio = std::sqrt(ratio);
    if (centroids.total_weight > cluster_count)
      metrics.calinski_harabasz = ratio * (centroids.total_weight - cluster_count) / (cluster_count - 1);
    metrics.davies_bouldin = compute_davies_bouldin(centroids, sums_of_squares);
  }
  if (centroids.means.column_count() > limits::kMaxCovarianceFeatures) return metrics;
  const ScatterMatrices& scatter = metrics.scatter.emplace(points, labels, centroids);
  metrics.det_w = compute_determinant(scatter.within);
  const LinearDiscriminantAnalysis discriminants(scatter, centroids);
  metrics.trace_b_w_inv = discriminants.compute_trace();
  metrics.wilks_lambda = discriminants.compute_wilks_lambda();
  return metrics;
}

FuzzyQualityMetrics compute_fuzzy_metrics(const Points& points, Labels labels, const FittedState& fitted) {
  const MembershipPredictor* predictor = fitted.get_membership_predictor();
  if (predictor == nullptr || points.size() == 0) return {};
  const size_t dims = get_one_hot_dims(points.space);
  const Buffer<double> sums =
      compute_membership_sums(points, labels, fitted, predictor->get_fuzziness().value_or(2));
  Matrix centers(0, dims);
  double objective = 0;
  for_each_index({0, fitted.get_component_count()}, 8 * dims, [&](size_t c) {
    const double* sum = &sums[c * (dims + 2)];
    if (sum[dims] == 0) return;
    double* center = centers.add_row();
    for (size_t j = 0; j < dims; ++j) center[j] = sum[j] / sum[dims];
    objective += std::max(0.0, sum[dims + 1] - compute_dot_product({center, dims}, sum));
  });
  const double* totals = sums.end() - 3;
  return {totals[0] / totals[2], totals[1] / totals[2],
          centers.row_count() > 1 ? objective / totals[2] / compute_min_squared_distance(centers) : kNaN};
}

}  // namespace pgc
