// The linkages that merge along the edges of a minimum spanning tree.
#pragma once

#include "methods/capabilities/merge_tree.h"
#include "neighbors/spanning_tree.h"

namespace pgc {

inline constexpr double kDefaultGiniThreshold = 0.3;

// Genie linkage (Gagolewski, Bartoszuk and Cena, 2016). The shortest edge merges next, but while the Gini
// index of the cluster weights exceeds `gini_threshold`, the shortest edge of a lightest cluster. A threshold
// of 1 gives single linkage (Gower and Ross, 1969). A height is the shortest edge of this or a later merge.
MergeTree build_genie_tree(InputView points, const SpanningTree& spanning_tree,
                           double gini_threshold = kDefaultGiniThreshold);

// Completes `tree`, a forest over `point_count` points: its components merge at infinite height, in ascending
// order of size.
void merge_disconnected_components(MergeTree& tree, size_t point_count);

}  // namespace pgc
