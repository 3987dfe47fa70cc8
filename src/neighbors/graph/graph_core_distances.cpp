#include "neighbors/graph/graph_core_distances.h"

#include <cmath>

#include "neighbors/core_distances.h"
#include "neighbors/graph/recall_sample.h"

namespace pgc::ivf {
namespace {

constexpr size_t kMinCoreNeighborCount = 15;
constexpr size_t kMaxCoreNeighborCount = 63;

double sum_first_weights(const Buffer<double>& weights, size_t count) {
  return parallel_sum(count, 1, [&](size_t i) { return weights[i]; });
}

// Estimates the core distances of `pending` from the first `sample_size` points, whose weights are scaled to
// represent all points. Returns the points whose kMaxCoreNeighborCount sampled neighbors weigh too little.
Buffer<uint32_t> estimate_from_sample(InputView points, size_t sample_size, double threshold,
                                      std::span<const uint32_t> pending, Buffer<double>& core_distances) {
  // Bounds the memory of the lists.
  constexpr size_t kBatchSize = size_t{1} << 17;
  const PointSource source = PointSource::from_input(points);
  const CellIndex index(source.get_prefix(sample_size), points.space);
  const size_t length = std::min(kMaxCoreNeighborCount, sample_size);
  const size_t probe_count = RecallSample(index, length - 1).select_probe_count();
  const double weight_factor =
      sum_first_weights(points.weights, points.size()) / sum_first_weights(points.weights, sample_size);
  Buffer<uint32_t> remaining;
  for (size_t first = 0; first < pending.size(); first += kBatchSize) {
    const auto batch = pending.subspan(first, std::min(kBatchSize, pending.size() - first));
    const CandidateLists lists = index.find_candidates(
        index.make_queries(PointSource::from_subset(source, batch)), length, probe_count);
    Matrix buffer(2, points.dims());
    for_each_index({0, batch.size()}, 16 * length + 4 * points.dims(), [&](size_t q) {
      const uint32_t point = batch[q];
      double weight = points.weights[point];
      uint32_t neighbor = point;
      for (size_t rank = 0; rank < length && weight < threshold; ++rank) {
        if (lists.get_candidate(q, rank).point == point) continue;
        neighbor = lists.get_candidate(q, rank).point;
        weight += weight_factor * points.weights[neighbor];
      }
      core_distances[point] = std::max(
          core_distances[point], source.compute_reduced_distance(points.space, point, neighbor, buffer));
      if (weight < threshold && length < sample_size) remaining.push_back(point);
    });
  }
  return remaining;
}

}  // namespace

size_t select_core_neighbor_count(InputView points, double min_weight) {
  double lightest = std::numeric_limits<double>::infinity();
  for_each_index({0, points.size()}, 2, [&](size_t i) { lightest = std::min(lightest, points.weights[i]); });
  const double threshold = get_weight_threshold(min_weight);
  const double mean_weight =
      sum_first_weights(points.weights, points.size()) / static_cast<double>(points.size());
  if (threshold > (kMaxCoreNeighborCount + 1) * mean_weight) return kMinCoreNeighborCount;
  const double count = std::min(threshold / lightest, 4 * threshold / mean_weight);
  return static_cast<size_t>(std::clamp<double>(count, kMinCoreNeighborCount, kMaxCoreNeighborCount));
}

Buffer<double> compute_graph_core_distances(InputView points, const NeighborGraph& graph, double min_weight) {
  if (!has_total_weight(points.weights, min_weight))
    return {points.size(), std::numeric_limits<double>::infinity()};
  const ProgressPhase phase("computing core distances");
  const double threshold = get_weight_threshold(min_weight);
  const PointSource source = PointSource::from_input(points);
  Buffer<double> core_distances(points.size());
  Buffer<bool> is_pending(points.size());
  parallel_for_blocks(points.size(), 256 + 4 * points.dims(), [&](IndexRange block) {
    Matrix buffer(2, points.dims());
    for (size_t point = block.begin; point < block.end; ++point) {
      double weight = points.weights[point];
      size_t farthest = point;
      for (const uint32_t neighbor : graph.get_neighbors(point)) {
        if (weight >= threshold) break;
        farthest = neighbor;
        weight += points.weights[neighbor];
      }
      core_distances[point] =
          farthest == point ? 0 : source.compute_reduced_distance(points.space, point, farthest, buffer);
      is_pending[point] = weight < threshold;
    }
  });
  Buffer<uint32_t> pending;
  for_each_index({0, points.size()}, 2, [&](size_t point) {
    if (is_pending[point]) pending.push_back(point);
  });
  // In the first sample, a core distance spans about 48 points.
  double sample_size = std::min(static_cast<double>(points.size()),
                                48 * sum_first_weights(points.weights, points.size()) / threshold);
  for (; !pending.empty(); sample_size /= 3)
    pending = estimate_from_sample(points, std::min(points.size(), std::max<size_t>(2, sample_size)),
                                   threshold, pending, core_distances);
  return core_distances;
}

}  // namespace pgc::ivf
