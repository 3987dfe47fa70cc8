#include "methods/density/noise_assignment.h"

#include "methods/method.h"
#include "neighbors/graph/neighbor_index.h"
#include "neighbors/precomputed_neighbors.h"

namespace pgc::density {
namespace {

void spread_labels_along_pairs(const PrecomputedItems& items, Buffer<uint32_t> frontier,
                               Buffer<int32_t>& labels) {
  constexpr uint32_t kUnreached = UINT32_MAX;
  struct Source {
    double distance = std::numeric_limits<double>::infinity();
    uint32_t point = kUnreached;
  };
  const PrecomputedNeighbors neighbors(items);
  Buffer<Source> sources(labels.size(), {});
  InterruptPoller poller;
  while (!frontier.empty()) {
    Buffer<uint32_t> reached;
    for (const uint32_t point : frontier) {
      neighbors.for_each_neighbor(point, [&](uint32_t other, double distance) {
        poller.add_cost(32);
        if (labels[other] != kNoise) return;
        Source& source = sources[other];
        if (source.point == kUnreached) reached.push_back(other);
        if (std::pair(distance, point) < std::pair(source.distance, source.point)) source = {distance, point};
      });
      poller.add_cost(32);
    }
    for_each_index({0, reached.size()}, 32,
                   [&](size_t i) { labels[reached[i]] = labels[sources[reached[i]].point]; });
    frontier = std::move(reached);
  }
}

}  // namespace

void assign_noise_points(InputView points, NeighborSearch search, Buffer<int32_t>& labels) {
  const ProgressPhase phase("assigning noise");
  Buffer<uint32_t> clustered;
  Buffer<uint32_t> noise;
  for_each_index({0, labels.size()}, 8,
                 [&](size_t i) { (labels[i] == kNoise ? noise : clustered).push_back(i); });
  if (clustered.empty() || noise.empty()) return;
  if (points.is_precomputed())
    return spread_labels_along_pairs(points.get_precomputed(), std::move(clustered), labels);

  const Points references = points.get_dense().select_subset(clustered);
  Buffer<const double*> queries(noise.size());
  for_each_index({0, noise.size()}, 2, [&](size_t q) { queries[q] = points.get_dense()[noise[q]]; });
  const NeighborGraph nearest =
      NeighborIndex(references.coords, references.space, search).find_neighbors(queries, 1);
  for_each_index({0, noise.size()}, 16,
                 [&](size_t q) { labels[noise[q]] = labels[clustered[nearest.get_neighbors(q)[0]]]; });
}

}  // namespace pgc::density
