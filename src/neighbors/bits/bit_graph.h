// The exact k-nearest-neighbor graph of binary points, by population count over all pairs.
#pragma once

#include <optional>

#include "neighbors/graph/neighbor_graph.h"

namespace pgc {

// Empty if the points are not binary, or if `search` permits an approximate search that is faster.
// `neighbor_count` is less than the number of points.
std::optional<NeighborGraph> try_build_bit_graph(InputView points, size_t neighbor_count,
                                                 NeighborSearch search);

}  // namespace pgc
