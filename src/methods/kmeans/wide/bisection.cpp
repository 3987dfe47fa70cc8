#include "methods/kmeans/wide/bisection.h"

#include <array>

namespace pgc::kmeans {

void bisect_cluster(const WeightedIndices& sample, std::span<const uint32_t> members, uint64_t seed,
                    RunningClusters& halves, size_t first_half, std::span<bool> is_second) {
  // The points are in random order, so a random offset selects two random points to start the halves.
  const size_t offset = SplitMix64(seed).next_below(members.size());
  for_each_index({0, members.size()}, halves.estimate_transfer_cost(), [&](size_t m) {
    const uint32_t i = members[(offset + m) % members.size()];
    const WeightedRow point{sample.indices[i], sample.weights[i]};
    halves.get_points().prefetch_row(sample.indices[members[(offset + m + 2) % members.size()]]);
    const std::array distances = halves.compute_squared_distances(point.row, first_half, first_half + 1);
    is_second[i] = m < 2 ? m == 1
                         : halves.compute_change(first_half + 1, point.weight, distances[1]) <
                               halves.compute_change(first_half, point.weight, distances[0]);
    const size_t half = is_second[i] ? 1 : 0;
    halves.add_point(first_half + half, point, distances[half]);
  });
}

}  // namespace pgc::kmeans
