#include "methods/graph/modularity.h"

#include <gtest/gtest.h>

#include "graph_generators.h"
#include "runtime/disjoint_sets.h"
#include "runtime/execution_context.h"

namespace pgc::test {
namespace {

double compute_reference_modularity(const WeightedGraph& graph, std::span<const int32_t> labels,
                                    double resolution) {
  double total = 0;
  for (const double volume : graph.volumes) total += volume;
  double sum = 0;
  for (size_t a = 0; a < graph.size(); ++a) {
    for (const auto [b, weight] : graph.get_edges(a)) sum += labels[a] == labels[b] ? weight : 0;
    for (size_t b = 0; b < graph.size(); ++b)
      sum -= labels[a] == labels[b] ? resolution * graph.volumes[a] * graph.volumes[b] / total : 0;
  }
  return sum / total;
}

// Enumerates the partitions that start with `labels`.
double find_maximum_modularity(const WeightedGraph& graph, double resolution,
                               std::vector<int32_t> labels = {0}) {
  if (labels.size() == graph.size()) return compute_reference_modularity(graph, labels, resolution);
  double maximum = -resolution;
  const int32_t new_label = std::ranges::max(labels) + 1;
  for (labels.push_back(0); labels.back() <= new_label; ++labels.back())
    maximum = std::max(maximum, find_maximum_modularity(graph, resolution, labels));
  return maximum;
}

size_t count_connected_parts(const WeightedGraph& graph, std::span<const int32_t> labels) {
  DisjointSets sets(graph.size());
  size_t count = graph.size();
  for (uint32_t node = 0; node < graph.size(); ++node) {
    for (const WeightedEdge& edge : graph.get_edges(node))
      count -= static_cast<size_t>(labels[node] == labels[edge.neighbor] && sets.unite(node, edge.neighbor));
  }
  return count;
}

TEST(Leiden, FindsMaximumOnSmallGraphs) {
  SplitMix64 random(1);
  size_t optimal_count = 0;
  for (size_t trial = 0; trial < 60; ++trial) {
    GraphBuilder builder(8);
    builder.add_edge(0, 1);
    builder.add_random_edges({0, 8}, 4 + trial / 4, random);
    const WeightedGraph graph = builder.build();
    const double resolution = std::array{0.5, 1.0, 2.0}[trial % 3];
    const graph::Communities result = graph::maximize_modularity(graph, resolution);
    EXPECT_NEAR(result.modularity, compute_reference_modularity(graph, result.partition.labels, resolution),
                1e-6);
    optimal_count +=
        static_cast<size_t>(result.modularity > find_maximum_modularity(graph, resolution) - 1e-6);
  }
  // The algorithm is a heuristic.
  EXPECT_GE(optimal_count, 57);
}

TEST(Leiden, CommunitiesAreConnectedAndIndependentOfThreadCount) {
  SplitMix64 random(2);
  for (const size_t edge_count : {200, 600, 2000}) {
    GraphBuilder builder(600);
    builder.add_random_edges({0, 600}, edge_count, random);
    const WeightedGraph graph = builder.build();
    const auto run_on_threads = [&](size_t thread_count) {
      const ExecutionContext context(thread_count);
      return graph::maximize_modularity(graph, 1).partition;
    };
    const NodePartition partition = run_on_threads(1);
    EXPECT_EQ(count_connected_parts(graph, partition.labels), partition.group_count);
    EXPECT_TRUE(std::ranges::equal(run_on_threads(5).labels, partition.labels));
  }
}

TEST(Leiden, SplitsDisconnectedInitialCommunity) {
  GraphBuilder builder(10);
  builder.add_clique({0, 5});
  builder.add_clique({5, 10});
  const graph::Communities result =
      graph::improve_modularity(builder.build(), {Buffer<int32_t>(10, 0), 1}, 1);
  EXPECT_EQ(result.partition.group_count, 2);
  EXPECT_NEAR(result.modularity, 0.5, 1e-9);
}

}  // namespace
}  // namespace pgc::test
