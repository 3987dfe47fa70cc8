// One iteration of the Leiden algorithm: local moving, refinement and aggregation, repeated on ever smaller
// graphs.
#pragma once

#include "linalg/weighted_graph.h"
#include "runtime/random.h"

namespace pgc::graph {

// Returns a partition whose modularity is at least that of `partition`. `random` orders the nodes.
NodePartition run_leiden_iteration(const WeightedGraph& graph, NodePartition partition, double resolution,
                                   SplitMix64& random);

}  // namespace pgc::graph
