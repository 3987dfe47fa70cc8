// The exact searches behind build_neighbor_graph.
#pragma once

#include "neighbors/graph/neighbor_graph.h"

namespace pgc {

// Overwrites the rows of `graph` that `is_selected` marks, or all rows if it is empty.
void find_exact_neighbors(InputView points, const Buffer<bool>& is_selected, NeighborGraph& graph);

NeighborGraph build_precomputed_graph(const PrecomputedItems& items, size_t neighbor_count);

}  // namespace pgc
