#include "pipeline/sparse/sparse_kmeans.h"

#include "pipeline/numbering.h"
#include "pipeline/sparse/sparse_partition.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr size_t kDefaultRestarts = 2;
constexpr size_t kRoundCount = 2;
constexpr size_t kSearchPassCount = 3;
constexpr size_t kMinSampleSize = 4000;
// The number of clusters that a round adds is half of k, within these bounds.
constexpr size_t kMinExtraCount = 3;
constexpr size_t kMaxExtraCount = 64;
constexpr size_t kSamplePointsPerCluster = 200;
constexpr size_t kDefaultMaxIterations = 100;
// Up to this point count, a fit runs until no point moves.
constexpr size_t kMaxSmallInputSize = 10'000;
constexpr double kLargeInputTolerance = 1e-4;
// The relative gain of the score at which a new partition replaces the one to continue.
constexpr double kMinImprovement = 0.005;

struct ScoredLabels {
  Buffer<int32_t> labels = {};
  double score = -INFINITY;
  size_t iterations = 0;
  bool converged = false;
};

// As in breathing k-means (Fritzke, 2020), each round adds clusters and then merges as many, which separates
// two groups that share a cluster.
ScoredLabels search_partition(const IndexedPoints& points, size_t k, uint64_t seed) {
  SplitMix64 random(seed);
  SparsePartition partition(points);
  const auto run_passes = [&] {
    const size_t first_point = random.next_below(points.size());
    for (size_t pass = 0; pass < kSearchPassCount; ++pass) {
      if (partition.run_pass(first_point) <= points.size() / 200) break;
    }
  };
  ScoredLabels best;
  for (size_t round = 0; round < kRoundCount; ++round) {
    partition.add_clusters(points.max_cluster_count - partition.get_cluster_count(), random);
    run_passes();
    partition.merge_clusters(k);
    run_passes();
    if (partition.compute_score() > best.score) best = {partition.get_labels(), partition.compute_score()};
  }
  return best;
}

ScoredLabels refine_labels(const IndexedPoints& points, std::span<const int32_t> labels, size_t k,
                           const IterationOptions& options) {
  SparsePartition partition(points);
  partition.set_labels(labels);
  SplitMix64 random(options.seed);
  if (partition.get_cluster_count() < k) partition.add_clusters(k - partition.get_cluster_count(), random);
  const double tolerance =
      options.tolerance.value_or(points.size() <= kMaxSmallInputSize ? 0 : kLargeInputTolerance);
  ScoredLabels result{.score = partition.compute_score()};
  while (!result.converged && result.iterations < options.max_iterations.value_or(kDefaultMaxIterations)) {
    const size_t move_count = partition.run_parallel_pass();
    const double last_score = std::exchange(result.score, partition.compute_score());
    result.converged =
        move_count == 0 || (tolerance > 0 && result.score - last_score <= tolerance * last_score);
    ++result.iterations;
  }
  result.labels = partition.get_labels();
  return result;
}

// Replaces `fit.labels`, which may cover only the leading points, with the nearest of their centers.
void assign_nearest_centers(const SparseDataset& dataset, PrototypeFit& result) {
  FitResult& fit = result.fit;
  result.centers = compute_sparse_means(dataset, fit.labels, compact_labels(fit.labels));
  fit.labels.resize(dataset.size());
  fit.distances.resize(dataset.size());
  for_each_center_distances(dataset, result.centers, [&](size_t i, std::span<const double> distances) {
    fit.labels[i] = static_cast<int32_t>(std::ranges::min_element(distances) - distances.begin());
    fit.distances[i] = distances[fit.labels[i]];
  });
}

ScoredLabels find_labels(const SparseDataset& dataset, size_t k, const IterationOptions& options,
                         std::span<const int32_t> start_labels) {
  // The leading points are a random sample.
  const size_t sample_size = std::min(dataset.size(), std::max(kMinSampleSize, kSamplePointsPerCluster * k));
  const size_t extra_count = std::clamp(k / 2, kMinExtraCount, kMaxExtraCount);
  std::optional<IndexedPoints> points(std::in_place, dataset, sample_size,
                                      std::min(sample_size, k + extra_count));
  const size_t restart_count = options.restarts.value_or(kDefaultRestarts);
  ScoredLabels best;
  // Two at a time, so that the memory does not depend on the thread count.
  for (size_t first = 0; first < restart_count; first += 2) {
    std::array<ScoredLabels, 2> candidates;
    run_parallel_tasks(std::min<size_t>(2, restart_count - first), [&](size_t i) {
      candidates[i] = search_partition(*points, k, hash_term(options.seed, first + i));
    });
    for (ScoredLabels& candidate : candidates) {
      if (candidate.score > best.score) best = std::move(candidate);
    }
  }
  if (sample_size < dataset.size()) {
    points.reset();
    PrototypeFit extended{{.state = nullptr, .labels = std::move(best.labels)}, {}};
    assign_nearest_centers(dataset, extended);
    best.labels = std::move(extended.fit.labels);
    points.emplace(dataset, dataset.size(), k);
  }
  best = refine_labels(*points, best.labels, k, options);
  if (Buffer<int32_t> labels(start_labels); compact_labels(labels) == k) {
    ScoredLabels continued = refine_labels(*points, labels, k, options);
    if (continued.score * (1 + kMinImprovement) >= best.score) return continued;
  }
  return best;
}

}  // namespace

void for_each_center_distances(const SparseDataset& dataset, const SparseMatrix& centers,
                               const std::function<void(size_t, std::span<const double>)>& consume) {
  const SparseProjection projection =
      SparseProjection::make_prototypes(centers, {}, dataset.weighting.is_normalized());
  const size_t point_cost =
      projection.estimate_point_cost() + dataset.points.estimate_row_cost(projection.estimate_entry_cost());
  parallel_for_blocks(dataset.size(), point_cost, [&](IndexRange block) {
    Buffer<double> scratch;
    Buffer<double> distances(centers.row_count());
    for (size_t i = block.begin; i < block.end; ++i) {
      projection.project_point(dataset.points.get_row(i), 0, scratch, distances.data());
      consume(i, distances);
    }
  });
}

PrototypeFit fit_sparse_kmeans(const SparseDataset& dataset, size_t k, const IterationOptions& options,
                               std::span<const int32_t> start_labels) {
  const ProgressPhase phase("fitting");
  ScoredLabels best = find_labels(dataset, std::min(k, dataset.size()), options, start_labels);
  PrototypeFit result{{.state = nullptr, .labels = std::move(best.labels)}, {}};
  FitResult& fit = result.fit;
  // Equal centers, as of parallel points, leave a cluster empty.
  do {
    assign_nearest_centers(dataset, result);
  } while (compact_labels(fit.labels) < result.centers.row_count());
  fit.state = make_placeholder_state(result.centers.row_count());
  fit.iterations = best.iterations;
  fit.converged = best.converged;
  fit.objective = parallel_sum(dataset.size(), 4, [&](size_t i) {
    // Between unit vectors, the squared distance is twice the cosine distance.
    return dataset.weights[i] * fit.distances[i] * (dataset.weighting.is_normalized() ? 2 : fit.distances[i]);
  });
  return result;
}

}  // namespace pgc
