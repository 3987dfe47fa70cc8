#include "methods/density/bit_dbscan.h"

#include <atomic>
#include <cmath>

#include "methods/method.h"
#include "neighbors/bits/bit_range_search.h"
#include "neighbors/core_distances.h"
#include "runtime/disjoint_sets.h"
#include "runtime/sort.h"

namespace pgc::density {
namespace {

using BitNeighbors = std::span<const BitRangeSearch::Neighbor>;

// The weights are summed in fixed point, so that the order of the pairs does not matter.
Buffer<bool> find_bit_cores(const BitRangeSearch& search, const Buffer<double>& weights, double min_points) {
  constexpr uint64_t kThreshold = uint64_t{1} << 52;
  const double threshold = get_weight_threshold(min_points);
  Buffer<uint64_t> scaled_weights(weights.size());
  parallel_for(weights.size(), 16, [&](size_t i) {
    scaled_weights[i] = weights[i] >= threshold
                            ? kThreshold
                            : static_cast<uint64_t>(std::ceil(weights[i] / threshold * 0x1p52));
  });
  Buffer<uint64_t> sums = scaled_weights;
  // A sum stops growing at the threshold, so it cannot overflow.
  const auto add_weight = [&](uint32_t point, uint32_t neighbor) {
    const std::atomic_ref sum(sums[point]);
    if (sum.load(std::memory_order_relaxed) < kThreshold)
      sum.fetch_add(scaled_weights[neighbor], std::memory_order_relaxed);
  };
  if (std::ranges::min(sums) < kThreshold) {
    search.for_each_pair([&](uint32_t point, BitNeighbors neighbors) {
      for (const BitRangeSearch::Neighbor& neighbor : neighbors) {
        add_weight(point, neighbor.point);
        add_weight(neighbor.point, point);
      }
    });
  }
  Buffer<bool> is_core(weights.size());
  parallel_for(weights.size(), 2, [&](size_t i) { is_core[i] = sums[i] >= kThreshold; });
  return is_core;
}

void store_minimum(uint64_t& minimum, uint64_t value) {
  const std::atomic_ref reference(minimum);
  uint64_t current = reference.load(std::memory_order_relaxed);
  while (value < current && !reference.compare_exchange_weak(current, value, std::memory_order_relaxed)) {
  }
}

}  // namespace

DbscanResult run_bit_dbscan(InputView points, const BitVectors& vectors, double reduced_radius,
                            double min_points) {
  const ProgressPhase phase("finding density-connected components");
  const BitRangeSearch search(vectors, reduced_radius);
  DbscanResult result{0, Buffer<int32_t>(points.size(), kNoise),
                      find_bit_cores(search, points.weights, min_points),
                      Buffer<double>(points.size(), std::nan(""))};
  const Buffer<bool>& is_core = result.is_core;

  DisjointSets sets(points.size());
  // The distance and the index of the nearest core point. 32 bits distinguish all ratios of two bit counts.
  Buffer<uint64_t> nearest_keys(points.size(), UINT64_MAX);
  const double key_scale = UINT32_MAX / vectors.get_max_reduced_distance();
  search.for_each_pair([&](uint32_t point, BitNeighbors neighbors) {
    for (const auto [other, reduced_distance] : neighbors) {
      if (is_core[point] && is_core[other]) sets.unite(point, other);
      if (is_core[point] == is_core[other]) continue;
      const auto [core, border] = is_core[point] ? std::pair(point, other) : std::pair(other, point);
      store_minimum(nearest_keys[border],
                    pack_sort_key(static_cast<uint32_t>(reduced_distance * key_scale), core));
    }
  });

  for_each_index({0, points.size()}, 64 + points.dims() / 8, [&](size_t point) {
    if (!is_core[point] && nearest_keys[point] == UINT64_MAX) return;
    const uint32_t core = is_core[point] ? point : get_sort_index(nearest_keys[point]);
    int32_t& label = result.labels[sets.find(core)];
    if (label == kNoise) label = static_cast<int32_t>(result.cluster_count++);
    result.labels[point] = label;
    const uint32_t difference_count = is_core[point] ? 0 : vectors.count_differences(point, core);
    result.distances[point] =
        points.space.to_distance(vectors.to_reduced_distance(point, core, difference_count));
  });
  return result;
}

}  // namespace pgc::density
