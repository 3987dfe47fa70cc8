#include "methods/soft/initialization/split_merge.h"

#include <cmath>
#include <numbers>

#include "distance/euclidean.h"
#include "linalg/decompositions.h"
#include "methods/kmeans/initial_partition.h"
#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"

namespace pgc::soft {
namespace {

// One fitted normal distribution per label.
class ClusterGaussians {
 public:
  ClusterGaussians(const Points& points, const Buffer<int32_t>& labels, size_t cluster_count,
                   CovarianceForm form)
      : layout_(points.space, form),
        parameters_(initialize_covariances(
            {make_parameters_from_labels(points, labels, cluster_count), labels}, points, layout_, {})) {}

  size_t find_nearest_cluster(size_t a) const {
    const auto get_squared_distance = [&](size_t b) {
      return compute_squared_distance(parameters_.centers[a], parameters_.centers[b],
                                      layout_.get_numeric_dims());
    };
    size_t nearest = a == 0 ? 1 : 0;
    for (size_t b = 0; b < parameters_.get_cluster_count(); ++b)
      nearest = b != a && get_squared_distance(b) < get_squared_distance(nearest) ? b : nearest;
    return nearest;
  }

  // The log-likelihood gained by modeling clusters `a` and `b` separately, minus the gain from bisecting a
  // single normal distribution. NaN if a covariance is singular.
  double compute_split_gain(size_t a, size_t b) const {
    const double baseline_gain = -std::log(1 - 2 / std::numbers::pi) / 2 - std::numbers::ln2;
    const double merged_prior = parameters_.sizes[a][0] + parameters_.sizes[b][0];
    const double fraction = parameters_.sizes[a][0] / merged_prior;
    const size_t continuous_dims = layout_.continuous_dims;
    const auto get_difference = [&](size_t j) {
      return parameters_.centers[a][j] - parameters_.centers[b][j];
    };
    Buffer<double> merged_covariance(layout_.get_covariance_size());
    for (size_t i = 0; i < merged_covariance.size(); ++i) {
      const double between_scatter =
          is_full() ? get_difference(i / continuous_dims) * get_difference(i % continuous_dims)
                    : get_difference(i) * get_difference(i);
      merged_covariance[i] = fraction * parameters_.covariances[a][i] +
                             (1 - fraction) * (parameters_.covariances[b][i] + fraction * between_scatter);
    }
    const auto compute_cost = [&](size_t c, double prior) {
      return prior *
             (compute_log_volume(Buffer<double>(parameters_.covariances.get_row(c))) - std::log(prior));
    };
    return merged_prior * (compute_log_volume(std::move(merged_covariance)) - compute_cost(a, fraction) -
                           compute_cost(b, 1 - fraction) - baseline_gain);
  }

 private:
  bool is_full() const { return layout_.form == CovarianceForm::full; }

  double compute_log_volume(Buffer<double> covariance) const {
    if (is_full())
      return factor_cholesky_in_place(covariance.data(), layout_.continuous_dims).value_or(std::nan("")) / 2;
    double sum = 0;
    for (const double variance : covariance) sum += variance > 0 ? std::log(variance) : std::nan("");
    return sum / 2;
  }

  FeatureLayout layout_;
  ClusterParameters parameters_;
};

// Splits each cluster c into labels 2c and 2c + 1. Returns nullopt if any cluster cannot be split.
std::optional<Buffer<int32_t>> bisect_clusters(const Points& points, const Buffer<int32_t>& labels,
                                               size_t cluster_count, uint64_t random_seed) {
  Buffer<int32_t> split_labels(points.size());
  std::atomic<bool> all_split = true;
  const GroupedIndices members(std::span<const int32_t>(labels), cluster_count);
  run_parallel_tasks(cluster_count, [&](size_t c) {
    const std::span<const uint32_t> rows = members.get_members(c);
    const FitResult bisection = rows.size() < 2 ? FitResult()
                                                : kmeans::compute_initial_partition(
                                                      points.select_subset(rows), 2, random_seed + c, false);
    if (bisection.centers.row_count() < 2) return void(all_split = false);
    for_each_index({0, rows.size()}, 4,
                   [&](size_t m) { split_labels[rows[m]] = 2 * labels[rows[m]] + bisection.labels[m]; });
  });
  return all_split ? std::optional(std::move(split_labels)) : std::nullopt;
}

}  // namespace

std::optional<Initialization> propose_split_merge(const Points& points, Buffer<int32_t> labels,
                                                  size_t cluster_count, CovarianceForm form,
                                                  uint64_t random_seed) {
  const std::optional<Buffer<int32_t>> split_labels =
      bisect_clusters(points, labels, cluster_count, random_seed);
  if (!split_labels) return std::nullopt;
  const ClusterGaussians gaussians(points, labels, cluster_count, form);
  const ClusterGaussians split_gaussians(points, *split_labels, 2 * cluster_count, form);
  Buffer<double> split_gains(cluster_count);
  Buffer<double> merge_losses(cluster_count);
  Buffer<uint32_t> nearest_clusters(cluster_count);
  parallel_for(cluster_count, points.dims() * (points.dims() * points.dims() + cluster_count), [&](size_t c) {
    split_gains[c] = split_gaussians.compute_split_gain(2 * c, 2 * c + 1);
    nearest_clusters[c] = gaussians.find_nearest_cluster(c);
    merge_losses[c] = gaussians.compute_split_gain(c, nearest_clusters[c]);
  });

  double best_gain = 0;
  size_t merged_index = 0;
  size_t split_index = 0;
  for_each_index({0, cluster_count}, 4 * cluster_count, [&](size_t a) {
    for (size_t c = 0; c < cluster_count; ++c) {
      if (c == a || c == nearest_clusters[a] || !(split_gains[c] - merge_losses[a] > best_gain)) continue;
      best_gain = split_gains[c] - merge_losses[a];
      merged_index = a;
      split_index = c;
    }
  });
  if (best_gain == 0) return std::nullopt;
  for_each_index({0, points.size()}, 4, [&](size_t i) {
    const auto split_label = static_cast<size_t>((*split_labels)[i]);
    if (split_label / 2 == merged_index) labels[i] = static_cast<int32_t>(nearest_clusters[merged_index]);
    if (split_label == 2 * split_index + 1) labels[i] = static_cast<int32_t>(merged_index);
  });
  return Initialization{make_parameters_from_labels(points, labels, cluster_count), std::move(labels)};
}

}  // namespace pgc::soft
