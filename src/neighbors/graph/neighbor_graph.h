// The k-nearest-neighbor graph of a set of points, in any metric space or from precomputed distances. It
// depends only on the points and their order, not on their weights or the thread count.
#pragma once

#include "distance/input.h"
#include "neighbors/graph/neighbor_search.h"
#include "neighbors/neighbor_row.h"

namespace pgc {

// Directed, in compressed sparse row (CSR) format. The neighbors of a point are in ascending order of
// distance, and exclude the point itself. A distance can be 0, as between parallel vectors under cosine.
struct NeighborGraph {
  // The edges of point i are offsets[i] .. offsets[i + 1].
  Buffer<size_t> offsets = Buffer<size_t>(1, 0);
  Buffer<uint32_t> neighbors;
  // MetricSpace::to_distance converts them.
  Buffer<double> reduced_distances;
  // If true, a few of the true neighbors may be missing, and the distances have about 3 significant digits.
  bool is_approximate = false;

  // `point_count` rows of `neighbor_count` uninitialized edges.
  static NeighborGraph allocate_rows(size_t point_count, size_t neighbor_count);
  static size_t estimate_bytes(size_t point_count, size_t neighbor_count) {
    return point_count * (sizeof(size_t) + neighbor_count * (sizeof(uint32_t) + sizeof(double)));
  }

  size_t size() const { return offsets.size() - 1; }
  IndexRange get_edge_range(size_t point) const { return {offsets[point], offsets[point + 1]}; }
  NeighborRow get_row(size_t point) {
    const size_t length = get_edge_range(point).size();
    return {{neighbors.data() + offsets[point], length}, {reduced_distances.data() + offsets[point], length}};
  }
  std::span<const uint32_t> get_neighbors(size_t point) const {
    return {neighbors.data() + offsets[point], get_edge_range(point).size()};
  }
  std::span<const double> get_reduced_distances(size_t point) const {
    return {reduced_distances.data() + offsets[point], get_edge_range(point).size()};
  }
};

// Whether `search` is approximate for `point_count` dense points.
bool is_search_approximate(size_t point_count, const MetricSpace& space, NeighborSearch search);

// Accepts every input type. Each point gets min(neighbor_count, points.size() - 1) neighbors. With
// precomputed distances it gets at most its number of pairs, so a `neighbor_count` of SIZE_MAX retains every
// pair.
NeighborGraph build_neighbor_graph(InputView points, size_t neighbor_count,
                                   NeighborSearch search = NeighborSearch::automatic);

// Peak memory of build_neighbor_graph, including the result.
size_t estimate_neighbor_graph_bytes(InputView points, size_t neighbor_count,
                                     NeighborSearch search = NeighborSearch::automatic);

}  // namespace pgc
