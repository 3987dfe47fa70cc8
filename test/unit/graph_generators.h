// Graphs for the unit tests.
#pragma once

#include <map>
#include <vector>

#include "linalg/weighted_graph.h"
#include "runtime/random.h"

namespace pgc::test {

class GraphBuilder {
 public:
  explicit GraphBuilder(size_t node_count) : rows_(node_count) {}

  // Parallel edges are summed, and a self-loop is ignored.
  void add_edge(size_t a, size_t b, float weight = 1) {
    if (a == b) return;
    rows_[a][b] += weight;
    rows_[b][a] += weight;
  }
  void add_path(IndexRange nodes) {
    for (size_t node = nodes.begin + 1; node < nodes.end; ++node) add_edge(node - 1, node);
  }
  void add_clique(IndexRange nodes) {
    for (size_t a = nodes.begin; a < nodes.end; ++a) {
      for (size_t b = nodes.begin; b < a; ++b) add_edge(a, b);
    }
  }
  // With weights between 0.1 and 1.1.
  void add_random_edges(IndexRange nodes, size_t edge_count, SplitMix64& random) {
    for (size_t e = 0; e < edge_count; ++e) {
      const size_t a = nodes.begin + random.next_below(nodes.size());
      const size_t b = nodes.begin + random.next_below(nodes.size());
      add_edge(a, b, static_cast<float>(0.1 + random.next_uniform()));
    }
  }

  WeightedGraph build() const {
    WeightedGraph graph;
    for (const auto& row : rows_) {
      graph.volumes.push_back(0);
      for (const auto& [neighbor, weight] : row) {
        graph.edges.push_back({neighbor, weight});
        graph.volumes.back() += weight;
      }
      graph.offsets.push_back(graph.edges.size());
    }
    return graph;
  }

 private:
  std::vector<std::map<uint32_t, float>> rows_;
};

}  // namespace pgc::test
