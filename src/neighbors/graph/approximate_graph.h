// The approximate search behind build_neighbor_graph.
#pragma once

#include "neighbors/graph/cell_index.h"
#include "neighbors/graph/neighbor_graph.h"

namespace pgc::ivf {

// `index` holds `points`, and `neighbor_count` is positive and less than their number.
NeighborGraph build_approximate_graph(InputView points, const CellIndex& index, size_t neighbor_count);

size_t estimate_approximate_graph_bytes(size_t point_count, const MetricSpace& space, size_t neighbor_count);

}  // namespace pgc::ivf
