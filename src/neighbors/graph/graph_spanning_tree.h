// An approximate minimum spanning tree, by Boruvka's algorithm on a neighbor graph. Where the graph cannot
// contain the shortest edge that leaves a component, the index is searched for it, so the tree is connected.
#pragma once

#include "neighbors/graph/cell_index.h"
#include "neighbors/graph/neighbor_graph.h"
#include "neighbors/spanning_tree.h"

namespace pgc::ivf {

// `index` holds `points`, and each point has a neighbor in `graph`. The lengths of the edges are exact.
SpanningTree build_graph_spanning_tree(InputView points, const CellIndex& index, const NeighborGraph& graph,
                                       double min_weight);

}  // namespace pgc::ivf
