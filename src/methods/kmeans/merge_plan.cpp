#include "methods/kmeans/merge_plan.h"

#include <limits>

#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kmeans {

MergePlan plan_merges(std::span<const double> weights, size_t k, size_t distance_cost, SplitMix64& random,
                      const CenterDistances& compute_distances) {
  const size_t cluster_count = weights.size();
  Buffer<double> costs(cluster_count, std::numeric_limits<double>::infinity());
  Buffer<uint32_t> partners(cluster_count);
  // For small k the same pairs would be selected every time, so the costs are perturbed by a random factor in
  // [1, 1 + 2 / k).
  const uint64_t seed = random.next_uint64();
  const double noise_scale = 2 / static_cast<double>(k);
  // Distances are fastest in batches of 16 rows, and a batch checks for no interrupt.
  const size_t batch_size = cluster_count * distance_cost < 2'000'000 ? 16 : 1;
  parallel_for(
      (cluster_count + batch_size - 1) / batch_size, batch_size * cluster_count * distance_cost,
      [&](size_t batch) {
        const IndexRange block{batch * batch_size, std::min(cluster_count, (batch + 1) * batch_size)};
        Buffer<double> distance_rows(block.size() * cluster_count);
        compute_distances(block, distance_rows.data());
        for (size_t a = block.begin; a < block.end; ++a) {
          const double* squared_distances = &distance_rows[(a - block.begin) * cluster_count];
          partners[a] = a == 0 ? 1 : 0;
          for (size_t b = 0; b < cluster_count; ++b) {
            const double total_weight = weights[a] + weights[b];
            const double cost =
                total_weight > 0 ? weights[a] * (weights[b] / total_weight) * squared_distances[b] : 0;
            if (b == a || cost >= costs[a]) continue;
            const double perturbed_cost =
                cost * (1 + noise_scale * SplitMix64(seed + a * b + a + b).next_uniform());
            if (perturbed_cost >= costs[a]) continue;
            costs[a] = perturbed_cost;
            partners[a] = b;
          }
        }
      });

  enum MergeState : uint8_t { unmerged, merged, removed };
  Buffer<MergeState> states(cluster_count, unmerged);
  MergePlan plan;
  for (const uint32_t a : argsort(costs.data(), cluster_count)) {
    if (cluster_count - plan.merges.size() == k) break;
    if (states[a] != unmerged || states[partners[a]] != unmerged) continue;
    const auto [target, source] = std::minmax(a, partners[a]);
    plan.merges.push_back({target, source});
    states[target] = merged;
    states[source] = removed;
  }
  auto last_index = static_cast<uint32_t>(cluster_count);
  for (uint32_t free_index = 0; free_index + plan.merges.size() < cluster_count; ++free_index) {
    if (states[free_index] != removed) continue;
    while (states[--last_index] == removed) {
    }
    plan.moves.push_back({free_index, last_index});
  }
  return plan;
}

}  // namespace pgc::kmeans
