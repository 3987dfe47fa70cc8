// HDBSCAN's option assign_noise.
#pragma once

#include "distance/input.h"
#include "neighbors/graph/neighbor_search.h"

namespace pgc::density {

// Gives each noise point the label of the nearest point that has one. With precomputed distances, the labels
// spread breadth-first along the pairs, and an item without a path to a cluster remains noise.
void assign_noise_points(InputView points, NeighborSearch search, Buffer<int32_t>& labels);

}  // namespace pgc::density
