// Connected components of an edge list, without an adjacency matrix.
#pragma once

#include "distance/sparse_distance_matrix.h"

namespace pgc {

// The component of each item. Components are numbered from 0 in the order of their lowest items. The
// distances of `pairs` are ignored.
Buffer<uint32_t> label_components(size_t item_count, std::span<const DistanceEntry> pairs);

}  // namespace pgc
