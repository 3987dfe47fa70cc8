// Minimum spanning tree by Boruvka's algorithm: exact over a k-d tree (compare March, Ram and Gray, 2010), or
// approximate over a neighbor graph. The parameter `min_weight` selects the mutual reachability distance of
// HDBSCAN.
#pragma once

#include <cstdint>

#include "distance/input.h"
#include "neighbors/graph/neighbor_search.h"

namespace pgc {

struct NeighborGraph;

struct Edge {
  uint32_t a = 0;  // The lower point index.
  uint32_t b = 0;
  // MetricSpace::to_distance converts it to the edge length.
  double reduced_distance = 0;
};

struct SpanningTree {
  // In ascending order of length. Ties are broken by the distance without core distances, then by `a`, then
  // by `b`, which makes the tree unique. Infinite edges are omitted, so for precomputed distances this may be
  // a forest.
  Buffer<Edge> edges;
  // Indexed by point; empty if `min_weight` is 0. See compute_core_distances() in neighbors/core_distances.h.
  Buffer<double> core_distances;
  // If true, the tree spans the points, but a few edges and core distances may be longer than the minimum.
  bool is_approximate = false;
};

// If `min_weight` is positive, the length of an edge is the maximum of the distance and the core distances of
// its endpoints (mutual reachability).
SpanningTree compute_minimum_spanning_tree(InputView points, double min_weight = 0,
                                           NeighborSearch search = NeighborSearch::exact);

// The same from a result of build_neighbor_graph(points). If that is exact, so is the tree.
SpanningTree compute_spanning_tree_from_graph(InputView points, const NeighborGraph& graph,
                                              double min_weight = 0);

// SpanningTree::core_distances without the tree.
Buffer<double> compute_core_distances(InputView points, double min_weight, NeighborSearch search);

// Peak memory of compute_minimum_spanning_tree, including the result.
size_t estimate_spanning_tree_bytes(InputView points, NeighborSearch search = NeighborSearch::exact);

}  // namespace pgc
