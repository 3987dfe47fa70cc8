// Aggregation of strongly connected nodes, for multilevel algorithms.
#pragma once

#include "linalg/weighted_graph.h"

namespace pgc {

// Groups the nodes of a connected graph into aggregates of about 4 nodes, but into at least
// `min_group_count`. Up to `max_protected_count` nodes that are nearly disconnected stay separate, because
// each has an eigenvector that the contracted graph would otherwise lack. Requires max_protected_count <
// min_group_count.
NodePartition aggregate_nodes(const WeightedGraph& graph, size_t min_group_count, size_t max_protected_count);

}  // namespace pgc
