#include "methods/kmeans/breathing_search.h"

#include <array>
#include <cmath>

#include "methods/kmeans/hartigan.h"
#include "methods/kmeans/initialization.h"
#include "methods/kmeans/merge_plan.h"
#include "preprocessing/coreset.h"

namespace pgc::kmeans {
namespace {

// In low dimensions, iterations are inexpensive and many local minima have similar objectives, so the sample
// has more points per center.
size_t get_sample_size(size_t k, size_t dims) {
  return std::max<size_t>(24'000 / (1 + dims / 256), k * std::max<size_t>(128, 4000 / (dims + 6)));
}

// The centers and cluster weights from which reduce_centers() removes centers.
struct WeightedCenters {
  Matrix centers;
  Buffer<double> weights;

  size_t size() const { return centers.row_count(); }

  void merge_pair(size_t target, size_t source) {
    weights[target] += weights[source];
    const double fraction = weights[target] > 0 ? weights[source] / weights[target] : 0;
    for (size_t j = 0; j < centers.column_count(); ++j)
      centers[target][j] += fraction * (centers[source][j] - centers[target][j]);
  }
};

void merge_nearest_pairs(WeightedCenters& clusters, size_t k, SplitMix64& random) {
  const size_t dims = clusters.centers.column_count();
  const MergePlan plan =
      plan_merges(clusters.weights, k, 16 + dims / 4, random, [&](IndexRange rows, double* out) {
        for (size_t a = rows.begin; a < rows.end; ++a) {
          for (size_t b = 0; b < clusters.size(); ++b)
            *out++ = compute_squared_distance(clusters.centers[a], clusters.centers[b], dims);
        }
      });
  for (const auto [target, source] : plan.merges) clusters.merge_pair(target, source);
  for (const auto [target, source] : plan.moves) {
    clusters.centers.set_row(target, clusters.centers[source]);
    clusters.weights[target] = clusters.weights[source];
  }
  clusters.centers.resize_rows(clusters.size() - plan.merges.size());
  clusters.weights.resize(clusters.size());
}

Matrix reduce_centers(const Partition& partition, size_t k, SplitMix64& random) {
  WeightedCenters clusters{partition.compute_optimal_centers(), {}};
  for (size_t c = 0; c < clusters.size(); ++c) clusters.weights.push_back(partition.get_sums().get_weight(c));
  while (clusters.size() > k) merge_nearest_pairs(clusters, k, random);
  return std::move(clusters.centers);
}

// Each cycle adds `depth` centers where the error is large, runs Lloyd iterations, removes the `depth`
// centers with the lowest removal cost, and keeps the result if its objective is lower. The iterations with
// the added centers stop at `expansion_tolerance`.
Matrix run_breathing_cycles(const AssignmentBackend& backend, size_t k, SplitMix64& random,
                            double expansion_tolerance = kTrialOptions.tolerance) {
  constexpr size_t kMaxFailureCount = 8;
  constexpr double kMinRelativeGain = 3e-4;
  KMeansPlusPlus initializer(backend, k);
  std::unique_ptr<Partition> best = backend.create_partition(initializer.select_centers(k, random));
  ProgressPhase phase("running local search");
  LloydOptions options = kTrialOptions;
  // In a small cluster each point shifts its own center significantly, so Lloyd's algorithm has many poor
  // fixed points.
  const bool has_small_clusters =
      is_numeric_euclidean(backend.get_points().space) && backend.get_points().size() < 24 * k;
  const auto run_refinement = has_small_clusters ? run_hartigan : run_lloyd;
  double best_objective = run_refinement(*best, options).objective;

  const size_t max_depth = std::min<size_t>(backend.get_points().size() - k, std::max<size_t>(6, k / 7));
  size_t depth = max_depth;
  for (size_t failure_count = 0; failure_count < kMaxFailureCount && best_objective > 0;) {
    options.expected_objective = best_objective;
    std::unique_ptr<Partition> trial = best->clone();
    trial->move_centers(initializer.add_centers(*best, depth, random));
    // For small k, a few iterations suffice.
    run_lloyd(*trial,
              {std::min(options.max_iterations, k * k / 4 + 1), expansion_tolerance, true, best_objective});
    trial->move_centers(reduce_centers(*trial, k, random));
    const double objective = run_refinement(*trial, options).objective;
    // A subnormal objective is unchanged by the factor, so equality must count as a failure.
    if (objective >= best_objective * (1 - kMinRelativeGain)) {
      depth = depth > 2 ? depth * 2 / 3 : std::min<size_t>(max_depth, 5);
      phase.set_progress(static_cast<double>(++failure_count) / kMaxFailureCount);
    }
    if (objective < best_objective) {
      best_objective = objective;
      best = std::move(trial);
    }
  }
  return best->compute_optimal_centers();
}

}  // namespace

Matrix run_breathing_kmeans(const AssignmentBackend& backend, size_t k, SplitMix64& random) {
  const Points& points = backend.get_points();
  if (k == 1)
    return backend.create_partition(sample_random_centers(points, 1, random))->compute_optimal_centers();
  const size_t sample_size = get_sample_size(k, points.dims());
  if (points.size() <= 2 * sample_size) return run_breathing_cycles(backend, k, random);
  const Points sample = sample_coreset(points, sample_size, random);
  return run_breathing_cycles(*create_backend(sample), k, random);
}

Matrix run_default_search(const AssignmentBackend& backend, size_t k, SplitMix64& random) {
  // With more clusters, many local minima differ by less than the sampling error of a small coreset.
  constexpr size_t kMaxClusterCount = 12;
  constexpr size_t kSearchCount = 2;
  constexpr double kExpansionTolerance = 1e-2;
  const Points& points = backend.get_points();
  const size_t sample_size = std::max<size_t>(2048, 256 * k);
  if (k == 1 || k > kMaxClusterCount || points.size() <= kSearchCount * sample_size ||
      points.size() > 2 * get_sample_size(k, points.dims()))
    return run_breathing_kmeans(backend, k, random);

  const ProgressPhase phase("running local search");
  const uint64_t seed = random.next_uint64();
  std::array<Matrix, kSearchCount> centers;
  std::array<double, kSearchCount> objectives{};
  run_parallel_tasks(kSearchCount, [&](size_t i) {
    SplitMix64 search_random(seed + i);
    const Points sample = sample_coreset(points, sample_size, search_random);
    const std::unique_ptr<Partition> partition = backend.create_partition(
        run_breathing_cycles(*create_backend(sample), k, search_random, kExpansionTolerance));
    objectives[i] = run_lloyd(*partition, kTrialOptions).objective;
    centers[i] = partition->compute_optimal_centers();
  });
  return std::move(centers[std::ranges::min_element(objectives) - objectives.begin()]);
}

size_t estimate_breathing_bytes(size_t point_count, size_t k, const MetricSpace& space) {
  const size_t sample_size = std::min(point_count, 2 * get_sample_size(k, space.dims()));
  return point_count * sizeof(double) + KMeansPlusPlus::estimate_bytes(sample_size) +
         estimate_partition_bytes(sample_size, k, space);
}

}  // namespace pgc::kmeans
