// Modularity (Newman and Girvan, 2004), and its maximization by the Leiden algorithm (Traag, Waltman and van
// Eck, 2019).
#pragma once

#include "linalg/weighted_graph.h"

namespace pgc::graph {

// NaN if the graph has no edges.
double compute_modularity(const WeightedGraph& graph, const NodePartition& partition, double resolution);

struct Communities {
  // Every group is connected.
  NodePartition partition;
  double modularity = 0;
  size_t iteration_count = 0;
};

// Intersects the partitions of several independent runs, searches the contracted graph
// (Ovelgönne and Geyer-Schulz, 2013), and refines the best result on `graph`.
Communities maximize_modularity(const WeightedGraph& graph, double resolution);

// One Leiden iteration from `initial`.
Communities improve_modularity(const WeightedGraph& graph, NodePartition initial, double resolution);

// Peak memory of maximize_modularity, excluding the graph.
size_t estimate_leiden_bytes(size_t node_count, size_t stored_edge_count);

}  // namespace pgc::graph
