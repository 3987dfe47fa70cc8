// Converts a neighbor graph to the undirected, weighted graph that the graph methods partition.
// docs/graph.md specifies the weights.
#pragma once

#include "linalg/weighted_graph.h"
#include "neighbors/graph/neighbor_graph.h"

namespace pgc::graph {

// What the third column of a table of edges contains.
enum class EdgeWeight : uint8_t { distance, similarity };
inline constexpr std::array<std::string_view, 2> kEdgeWeightNames{"distance", "similarity"};

inline constexpr double kMinDecay = 0.5;

// A distance d has the affinity exp(-decay * d^2 / (s_i s_j)), where s is a point's mean distance to its
// neighbors (Zelnik-Manor and Perona, 2004). The decay is inversely proportional to the intrinsic dimension,
// because in many dimensions a steep kernel isolates groups of near duplicates.
struct AffinityKernel {
  double max_decay;
  double min_affinity;
};

struct AffinityOptions {
  // The maximum number of edges that a point contributes.
  size_t neighbor_count;
  EdgeWeight edge_weight;
  AffinityKernel kernel;
};

// The nodes are in breadth-first order, which makes the memory accesses of graph algorithms local.
struct AffinityGraph : WeightedGraph {
  // For each node, the index of one of its points. Points at distance 0 share a node, because a prediction
  // cannot distinguish them.
  Buffer<uint32_t> point_indices;
  // For each point, its node.
  Buffer<uint32_t> node_indices;
  // For each node, the total weight of its points.
  Buffer<double> node_weights;

  Buffer<int32_t> to_point_order(std::span<const int32_t> node_labels) const;
  Buffer<int32_t> to_node_order(std::span<const int32_t> point_labels) const;
};

AffinityGraph build_affinity_graph(InputView points, const NeighborGraph& neighbors,
                                   const AffinityOptions& options);

}  // namespace pgc::graph
