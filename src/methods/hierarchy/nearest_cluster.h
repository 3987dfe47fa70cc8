// Nearest neighbors of clusters, and reciprocal nearest-neighbor pairs.
#pragma once

#include "methods/capabilities/merge_tree.h"

namespace pgc::hierarchy {

struct NearestCluster {
  // Monotonic in the height at which the two clusters would merge.
  double dissimilarity = std::numeric_limits<double>::infinity();
  uint32_t index = kNoNode;
};

// Calls merge(a, b, dissimilarity) for disjoint pairs in which neither cluster has a closer neighbor, and
// resets their entries in `nearest`. With ties, the two entries need not refer to each other.
template <class Body>
void for_each_reciprocal_pair(Buffer<NearestCluster>& nearest, size_t cost_per_merge, const Body& merge) {
  for_each_index({0, nearest.size()}, 32 + cost_per_merge, [&](size_t a) {
    const auto [dissimilarity, b] = nearest[a];
    if (b == kNoNode || nearest[b].index == kNoNode || nearest[b].dissimilarity < dissimilarity) return;
    nearest[a] = nearest[b] = {};
    merge(a, b, dissimilarity);
  });
}

}  // namespace pgc::hierarchy
