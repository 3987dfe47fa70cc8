#include "neighbors/graph/exact_graph.h"

#include <cmath>

#include "neighbors/kd_tree/batch_search.h"
#include "neighbors/precomputed_neighbors.h"
#include "runtime/sort.h"

namespace pgc {

void find_exact_neighbors(InputView points, const Buffer<bool>& is_selected, NeighborGraph& graph) {
  ProgressPhase phase("finding nearest neighbors");
  const KdTree tree = points.is_compact() ? KdTree(points.select_subset(make_index_range(points.size())))
                                          : KdTree(points.get_dense());
  const auto get_initial_radius = [&](size_t tree_index) {
    return is_selected.empty() || is_selected[tree.get_point_index(tree_index)]
               ? std::numeric_limits<double>::infinity()
               : kd::kFinishedRadius;
  };
  kd::for_each_batch(tree, {phase}, get_initial_radius, [&](kd::QueryBatch& batch) {
    std::array<NeighborRow, kd::kLeafSize> rows;
    for (size_t q = 0; q < batch.size(); ++q) {
      rows[q] = graph.get_row(tree.get_point_index(batch.get_tree_index(q)));
      rows[q].clear();
    }
    InterruptPoller poller;
    batch.visit_all_leaves([&](size_t leaf, kd::LaneMask active_queries) {
      kd::for_each_lane(batch.scan_leaf(leaf, active_queries), [&](size_t q) {
        const kd::LeafMatches& matches = batch.get_matches();
        kd::for_each_lane(matches.masks[q], [&](size_t lane) {
          const size_t tree_index = leaf * kd::kLeafSize + lane;
          if (tree_index != batch.get_tree_index(q))
            rows[q].insert(tree.get_point_index(tree_index), matches.reduced_distances[q][lane]);
        });
        poller.add_cost(kd::kLeafSize * rows[q].neighbors.size());
        batch.get_radius(q) = rows[q].get_radius();
      });
    });
  });
}

NeighborGraph build_precomputed_graph(const PrecomputedItems& items, size_t neighbor_count) {
  const PrecomputedNeighbors pairs(items);
  const size_t point_count = items.weights.size();
  NeighborGraph graph;
  graph.offsets.assign(point_count + 1, 0);
  pairs.for_each_point([&](size_t point) {
    size_t pair_count = 0;
    pairs.for_each_neighbor(point, [&](uint32_t, double distance) { pair_count += std::isfinite(distance); });
    graph.offsets[point + 1] = std::min(pair_count, neighbor_count);
  });
  for_each_index({0, point_count}, 2,
                 [&](size_t point) { graph.offsets[point + 1] += graph.offsets[point]; });
  graph.neighbors.resize(graph.offsets.back());
  graph.reduced_distances.resize(graph.offsets.back());
  const size_t mean_pair_count = items.distance_matrix->neighbors.size() / (point_count + 1);
  parallel_for_blocks(point_count, 64 * (1 + mean_pair_count), [&](IndexRange block) {
    struct Pair {
      double distance;
      uint32_t neighbor;
    };
    Buffer<Pair> sorted;
    for (size_t point = block.begin; point < block.end; ++point) {
      sorted.clear();
      pairs.for_each_neighbor(point,
                              [&](uint32_t other, double distance) { sorted.push_back({distance, other}); });
      sort_by(sorted, 8, [](const Pair& a, const Pair& b) {
        return std::pair(a.distance, a.neighbor) < std::pair(b.distance, b.neighbor);
      });
      const NeighborRow row = graph.get_row(point);
      for_each_index({0, row.neighbors.size()}, 4, [&](size_t i) {
        row.neighbors[i] = sorted[i].neighbor;
        row.reduced_distances[i] = sorted[i].distance;
      });
    }
  });
  return graph;
}

}  // namespace pgc
