// HDBSCAN's tree of candidate clusters, from the minimum spanning tree of mutual reachability distances
// (Campello, Moulavi and Sander, "Density-based clustering based on hierarchical density estimates", 2013).
// Parameter: min_cluster_size.
#pragma once

#include <limits>

#include "neighbors/spanning_tree.h"

namespace pgc::density {

// All distances are reduced distances. Lambda is the inverse of the distance in the metric's units.
struct CondensedTree {
  static constexpr uint32_t kNoNode = UINT32_MAX;

  struct Node {
    // The node splits or dissolves below this distance.
    double death_distance = 0;
    // The node merges into its parent at this distance.
    double birth_distance = std::numeric_limits<double>::infinity();
    // These two include the descendants. The second is the sum of each weight times the lambda at which it
    // leaves the node.
    double weight = 0;
    double lambda_sum = 0;
    uint32_t parent = kNoNode;
  };

  // Node 0 is the root, and a parent precedes its children.
  Buffer<Node> nodes;
  // By point: the deepest node that contains it, and the distance below which it leaves that node. These are
  // kNoNode and infinity if its connected component is undersized.
  Buffer<uint32_t> point_nodes;
  Buffer<double> exit_distances;
};

double compute_lambda(const MetricSpace& space, double reduced_distance);

// Edges of equal length are removed simultaneously, so the nodes do not depend on tie-breaking. Weights are
// capped at `max_point_weight`.
CondensedTree build_condensed_tree(InputView points, const SpanningTree& tree, double min_cluster_size,
                                   double max_point_weight = std::numeric_limits<double>::infinity());

}  // namespace pgc::density
