#include "methods/kmeans/wide/wide_kmeans.h"

#include "distance/euclidean.h"
#include "methods/kmeans/kmeans_state.h"
#include "methods/kmeans/wide/distance_rows.h"
#include "methods/kmeans/wide/nearest_centers.h"
#include "methods/kmeans/wide/transfer_search.h"
#include "runtime/grouped_indices.h"

namespace pgc::kmeans {
namespace {

using Precision = QuantizedVectors::Precision;

constexpr size_t kMaxFinalPassCount = 50;

// Bisection separates points that belong together. Merging the surplus clusters, after transfers, repairs
// that.
size_t get_surplus_count(size_t k) { return std::min(k / 2, 64 + k / 16); }

// With few clusters, the local optima differ by more than one split and merge.
size_t get_start_count(size_t k) { return k > 1 && k <= 12 ? 3 : 1; }

std::optional<WeightedIndices> sample_search_points(InputView points, const QuantizedVectors& quantized,
                                                    size_t k, SplitMix64& random) {
  const size_t sample_size =
      std::max(std::clamp<size_t>(points.size() / 4, 4096, get_start_count(k) > 1 ? 8192 : 16'384), 128 * k);
  if (points.size() <= 2 * sample_size) return std::nullopt;
  Buffer<double> squared_norms(points.size());
  for_each_index({0, points.size()}, 2, [&](size_t i) { squared_norms[i] = quantized.get_squared_norm(i); });
  return sample_coreset_indices(points.weights, squared_norms, sample_size, random);
}

void initialize_by_bisection(TransferSearch& search, size_t k, SplitMix64& random) {
  // Only the larger half is split in each round, so clusters with a large objective are split more often.
  const size_t initial_count = k + get_surplus_count(k);
  for (size_t count = 1; count < initial_count; count = search.get_clusters().size()) {
    const size_t split_count = std::min(initial_count - count, (count + 1) / 2);
    search.split_clusters(split_count, split_count, random);
  }

  search.renew_candidates();
  search.run_transfers(1e-3, 20);
  search.merge_clusters(k, random);
}

// Each cycle splits `depth` clusters, merges as many pairs, and is kept if it lowers the objective. The
// budget counts operations, not time, so that the result is reproducible.
void run_split_merge_cycles(TransferSearch& search, size_t cost_budget, SplitMix64& random) {
  constexpr size_t kMaxCycleCount = 40;
  constexpr size_t kMaxFailureCount = 8;
  constexpr double kMinRelativeGain = 3e-4;
  // A cycle with this gain has separated distinct clusters, and is not charged to the budget.
  constexpr double kLargeRelativeGain = 1e-2;
  const size_t k = search.get_clusters().size();
  ProgressPhase phase("running local search");
  size_t depth = std::max<size_t>(6, k / 7);
  size_t cost = 0;
  size_t failure_count = 0;
  for (size_t cycle = 0; cycle < kMaxCycleCount && cost < cost_budget && failure_count < kMaxFailureCount;
       ++cycle) {
    TransferSearch trial = search;
    trial.split_clusters(3 * depth, depth, random);
    trial.run_transfers(0, 1);
    trial.merge_clusters(k, random);
    trial.run_transfers(kMinRelativeGain, 10);

    const double objective = search.compute_objective();
    const double gain = objective - trial.compute_objective();
    if (gain <= kLargeRelativeGain * objective) cost += trial.get_cost() - search.get_cost();
    if (gain <= kMinRelativeGain * objective) {
      ++failure_count;
      depth = std::max<size_t>(2, depth * 2 / 3);
    }
    if (gain > 0) search = std::move(trial);
    phase.set_progress(std::min(1.0, static_cast<double>(cost) / static_cast<double>(cost_budget)));
  }
}

// Returns whether it renewed the candidates.
bool run_transfers_and_renew(TransferSearch& search, size_t pass_count) {
  const double objective = search.compute_objective();
  search.run_transfers(0, pass_count);
  // A large gain shows that some centers have moved far, beyond the points that have them as candidates.
  if (!(search.compute_objective() < 0.997 * objective)) return false;
  search.renew_candidates();
  return true;
}

// A point's errors are proportional to its norm. They must be small relative to the mean distance from a
// center, for all points but a few outliers.
bool has_sufficient_precision(const TransferSearch& search, InputView points) {
  const QuantizedVectors& quantized = search.get_clusters().get_points();
  const double total_weight = parallel_sum(points.size(), 1, [&](size_t i) { return points.weights[i]; });
  const double mean_distance = std::sqrt(search.compute_objective() / total_weight);
  const double imprecise_count = parallel_sum(points.size(), 32, [&](size_t i) {
    return quantized.add_max_error(i, mean_distance) < 1.25 * mean_distance ? 0.0 : 1.0;
  });
  return imprecise_count <= 0.01 * static_cast<double>(points.size());
}

Matrix compute_centers(InputView points, std::span<const uint32_t> labels, size_t k) {
  const GroupedIndices members(labels, k);
  ClusterSums sums(k, points.dims());
  Matrix centers(k, points.dims());
  run_parallel_tasks(k, [&](size_t c) {
    PointReader reader(points);
    // A cluster without a mean direction keeps this center.
    centers.set_row(c, reader.read_point(c));
    for_each_index(members.get_range(c), points.dims(), [&](size_t m) {
      const size_t i = members.get_indices()[m];
      sums.add_point(c, reader.read_point(i), points.weights[i], points.space);
    });
  });
  sums.move_to_means(centers, points.space);
  return centers;
}

bool uses_all_labels(std::span<const int32_t> labels, size_t k) {
  Buffer<bool> is_used(k, false);
  for_each_index({0, labels.size()}, 2, [&](size_t i) { is_used[labels[i]] = true; });
  return !std::ranges::contains(is_used, false);
}

// The sample of `search` is all points.
std::optional<FitResult> finish_search(TransferSearch search, InputView points) {
  const QuantizedVectors& quantized = search.get_clusters().get_points();
  const size_t k = search.get_clusters().size();
  const size_t pass_count = search.finish_transfers(1e-4, kMaxFinalPassCount);
  if (!has_sufficient_precision(search, points)) return std::nullopt;

  // The temporary frees the search before the centers and their indexes are built.
  const Buffer<uint32_t> labels(TransferSearch(std::move(search)).get_labels());
  const Matrix centers = compute_centers(points, labels, k);
  NearestCenters nearest = find_nearest_centers(points, quantized, centers, labels);
  if (!uses_all_labels(nearest.labels, k)) return std::nullopt;
  FitResult fit = make_unlabeled_result(centers, points.space, parallel_sum(points.size(), 2, [&](size_t i) {
                                          return points.weights[i] * nearest.squared_distances[i];
                                        }));
  fit.labels = std::move(nearest.labels);
  fit.iterations = pass_count;
  fit.converged = pass_count < kMaxFinalPassCount;
  return fit;
}

std::optional<FitResult> search_with_precision(InputView points, size_t k, Precision precision,
                                               SplitMix64& random) {
  ProgressPhase phase("initializing centers");
  const QuantizedVectors quantized(points, precision);
  const WeightedIndices all_points{make_index_range(points.size()), points.weights};
  const std::optional<WeightedIndices> sample = sample_search_points(points, quantized, k, random);
  // In CPU cycles: a few transfer passes over all points.
  const size_t cost_budget =
      std::max<size_t>(20'000'000, 60 * points.size() * quantized.estimate_distance_cost());
  const size_t start_count = get_start_count(k);
  const auto run_start = [&] {
    TransferSearch trial(quantized, points.space.is_on_sphere(), sample ? *sample : all_points);
    if (k == 1) return trial;
    initialize_by_bisection(trial, k, random);
    run_split_merge_cycles(trial, cost_budget / start_count, random);
    return trial;
  };
  TransferSearch search = run_start();
  for (size_t start = 1; start < start_count; ++start) {
    if (TransferSearch trial = run_start(); trial.compute_objective() < search.compute_objective())
      search = std::move(trial);
  }

  const ProgressPhase refinement_phase("refining centers");
  if (sample) {
    search.assign_sample(all_points);
    run_transfers_and_renew(search, 2);
  }
  return finish_search(std::move(search), points);
}

std::optional<FitResult> refine_with_precision(InputView points, const Matrix& start, Precision precision) {
  constexpr size_t kMaxRenewalCount = 8;
  const ProgressPhase phase("refining centers");
  const QuantizedVectors quantized(points, precision);
  const WeightedIndices all_points{make_index_range(points.size()), points.weights};
  TransferSearch search(quantized, points.space.is_on_sphere(), all_points);
  if (!search.assign_to_centers(start)) return std::nullopt;
  for (size_t renewal_count = 0; renewal_count < kMaxRenewalCount; ++renewal_count) {
    if (!run_transfers_and_renew(search, 2 + renewal_count)) break;
  }
  return finish_search(std::move(search), points);
}

}  // namespace

bool is_wide_job(InputView points, size_t k) {
  constexpr size_t kMinDims = 32;
  // Below this, breathing k-means takes a fraction of a second.
  constexpr size_t kMinCost = 50'000'000;
  return points.space.get_norm() == Norm::euclidean && points.space.categories.empty() &&
         points.dims() >= kMinDims && points.size() >= 2 * k &&
         points.size() * points.dims() * (k + 16) >= kMinCost;
}

size_t estimate_wide_bytes(InputView points, size_t k) {
  // A trial copies the search. The last term is for the sums, the centers and their two indexes.
  return QuantizedVectors::estimate_bytes(points.size(), points.dims(), Precision::int8) +
         points.size() * 4 * sizeof(double) +
         2 * TransferSearch::estimate_bytes(points.size(), k + get_surplus_count(k), points.dims()) +
         4 * k * points.dims() * sizeof(double);
}

std::optional<FitResult> run_wide_kmeans(InputView points, size_t k, SplitMix64& random) {
  return search_with_precision(points, k, Precision::int8, random).or_else([&] {
    return search_with_precision(points, k, Precision::int16, random);
  });
}

std::optional<FitResult> refine_wide_centers(InputView points, const Matrix& start) {
  return refine_with_precision(points, start, Precision::int8).or_else([&] {
    return refine_with_precision(points, start, Precision::int16);
  });
}

}  // namespace pgc::kmeans
