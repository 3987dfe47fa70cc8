#include "pipeline/choose_k/partition_scan.h"

#include <cmath>
#include <tuple>

#include "distance/euclidean.h"
#include "methods/registry.h"
#include "pipeline/restarts.h"
#include "preprocessing/reduction/principal_components.h"
#include "quality/separation.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// The silhouette with root-mean-square in place of mean distances, which needs only the centroids.
void add_silhouette(const Matrix& squared_distances, Labels labels, PartitionEvidence& evidence) {
  const size_t cluster_count = squared_distances.column_count();
  Buffer<double> sizes(cluster_count, 0);
  Buffer<double> variances(cluster_count, 0);
  for (size_t i = 0; i < labels.size(); ++i) {
    ++sizes[labels[i]];
    variances[labels[i]] += squared_distances[i][labels[i]];
  }
  for (size_t c = 0; c < cluster_count; ++c) variances[c] /= sizes[c];
  double sum = 0;
  double squares = 0;
  for_each_index({0, labels.size()}, 32 + 4 * cluster_count, [&](size_t i) {
    const size_t own = labels[i];
    double neighbor = std::numeric_limits<double>::infinity();
    for (size_t c = 0; c < cluster_count; ++c) {
      if (c != own && sizes[c] > 0) neighbor = std::min(neighbor, squared_distances[i][c] + variances[c]);
    }
    const double within = squared_distances[i][own] + variances[own];
    if (sizes[own] == 1 || !std::isfinite(neighbor) || within == neighbor) return;
    const double value = (std::sqrt(neighbor) - std::sqrt(within)) / std::sqrt(std::max(within, neighbor));
    sum += value;
    squares += value * value;
  });
  const auto count = static_cast<double>(labels.size());
  evidence.silhouette = sum / count;
  evidence.silhouette_error = std::sqrt(std::max(0.0, squares - sum * sum / count)) / count;
}

// Splits the range of numeric dimension `dim` into 2 to 4 equal parts, and looks for a dip between them.
bool is_multimodal(const Points& dithered, size_t dim) {
  Points column(Matrix(dithered.size(), 1), dithered.weights);
  for (size_t i = 0; i < column.size(); ++i) column.coords[i][0] = dithered[i][dim];
  const auto [min, max] = std::ranges::minmax(column.coords.get_values());
  Buffer<int32_t> labels(column.size());
  for (int32_t part_count = 2; part_count <= 4 && min < max; ++part_count) {
    for (size_t i = 0; i < column.size(); ++i)
      labels[i] =
          std::min(part_count - 1, static_cast<int32_t>(part_count * (column[i][0] - min) / (max - min)));
    const Centroids centroids(column, labels);
    if (SeparationTest(column, labels, centroids).count_modes(kClearDipRatio) > 1) return true;
  }
  return false;
}

// The means of the clusters of `labels`, with the two merged whose union adds least to the scatter.
Matrix merge_closest_clusters(const Points& points, Labels labels) {
  const Centroids centroids(points, labels);
  Matrix means = centroids.means;
  const Buffer<double>& weights = centroids.weights;
  std::tuple<double, size_t, size_t> best{std::numeric_limits<double>::infinity(), 0, 1};
  for (size_t b = 1; b < means.row_count(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      best = std::min(best, {weights[a] / (weights[a] + weights[b]) * weights[b] *
                                 compute_squared_distance(means[a], means[b], means.column_count()),
                             a, b});
    }
  }
  const auto [increase, target, source] = best;
  for (size_t j = 0; j < means.column_count(); ++j) {
    means[target][j] =
        std::lerp(means[target][j], means[source][j], weights[source] / (weights[source] + weights[target]));
  }
  means.set_row(source, means[means.row_count() - 1]);
  means.resize_rows(means.row_count() - 1);
  return means;
}

// `fit` is a partition of the distinct points of `observations`.
void evaluate_partition(const FitResult& fit, const Observations& observations, const Points& dithered,
                        PartitionEvidence& evidence) {
  evidence.scatter = fit.objective;
  Buffer<int32_t> labels;
  for (const uint32_t point_index : observations.point_indices) labels.push_back(fit.labels[point_index]);
  const Centroids centroids(dithered, labels);
  const SeparationTest test(dithered, labels, centroids);
  add_silhouette(test.get_squared_distances(), labels, evidence);
  evidence.deep_mode_count = test.count_modes(kDeepDipRatio);
  evidence.clear_mode_count = test.count_modes(kClearDipRatio);
  evidence.shallow_mode_count = test.count_modes(kShallowDipRatio);
}

}  // namespace

Buffer<uint32_t> find_noise_dims(const Observations& observations,
                                 std::span<const uint32_t> independent_dims) {
  if (independent_dims.empty()) return {};
  const Points dithered = dither_observations(observations);
  Buffer<uint32_t> noise_dims;
  for (const uint32_t dim : independent_dims) {
    check_for_interrupts();
    if (dim >= dithered.space.numeric_dims || !is_multimodal(dithered, dim)) noise_dims.push_back(dim);
  }
  return noise_dims;
}

Buffer<PartitionEvidence> scan_partitions(const Observations& observations, const Dataset& dataset,
                                          std::span<const size_t> ks) {
  constexpr size_t kMaxNumericDims = 32;
  Points points = observations.points;
  // Means and projections are Euclidean under every metric.
  points.space = {.numeric_dims = points.space.numeric_dims, .categories = points.space.categories};
  Points dithered = dither_observations(observations);
  dithered.space = points.space;
  // A search for each k would take several times as long as the fit of wide points. Most of their partitions
  // instead start from the next finer one, in runs of consecutive k that are independent of each other.
  const size_t run_length =
      points.space.numeric_dims > kMaxNumericDims && points.space.categories.empty() ? 12 : 1;
  if (points.space.numeric_dims > kMaxNumericDims) {
    // The centroids of k clusters span only k - 1 dimensions.
    const PrincipalComponents components(points, {.numeric_dims = points.space.numeric_dims}, kMaxNumericDims,
                                         PrincipalComponents::Accuracy::low);
    points = components.replace_numeric_coordinates(points);
    dithered = components.replace_numeric_coordinates(dithered);
  }
  const Json options = Json::parse(R"({"method": "kmeans"})");
  OptionReader reader(options.get_view());
  const std::unique_ptr<Method> kmeans = create_registered_method(reader);

  Buffer<PartitionEvidence> scan;
  for (const size_t k : ks) {
    if (k <= points.size()) scan.push_back({k});
  }
  ProgressPhase phase("evaluating values of k");
  std::atomic<size_t> completed_count{0};
  const size_t run_count = (scan.size() + run_length - 1) / run_length;
  run_parallel_tasks(run_count, [&](size_t task) {
    const size_t begin = (run_count - 1 - task) * run_length;
    FitResult fit;
    for (size_t i = std::min(scan.size(), begin + run_length); i-- > begin;) {
      const size_t k = scan[i].k;
      if (fit.state && fit.state->get_component_count() == k + 1) {
        const Matrix start = merge_closest_clusters(points, fit.labels);
        fit = kmeans->fit(points, {dataset, k, 0, &start});
      } else {
        fit = fit_with_restarts(*kmeans, dataset, points, k);
      }
      evaluate_partition(fit, observations, dithered, scan[i]);
      phase.set_progress(static_cast<double>(++completed_count) / static_cast<double>(scan.size()));
    }
  });
  return scan;
}

}  // namespace pgc
