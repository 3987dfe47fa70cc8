// Approximate core distances, from a neighbor graph.
#pragma once

#include "neighbors/graph/neighbor_graph.h"

namespace pgc::ivf {

// The number of neighbors that a graph should have for compute_graph_core_distances.
size_t select_core_neighbor_count(InputView points, double min_weight);

// Approximates compute_core_distances() of neighbors/core_distances.h. If the neighbors of a point weigh less
// than `min_weight`, its core distance is estimated from a sample, so the cost does not grow with
// `min_weight`.
Buffer<double> compute_graph_core_distances(InputView points, const NeighborGraph& graph, double min_weight);

}  // namespace pgc::ivf
