#include "linalg/sparse_eigensolver.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "graph_generators.h"
#include "linalg/decompositions.h"
#include "support.h"

namespace pgc::test {
namespace {

// Ascending, from the dense normalized Laplacian.
std::vector<double> compute_reference_eigenvalues(const WeightedGraph& graph) {
  Matrix laplacian(graph.size(), graph.size(), 0.0);
  for (size_t node = 0; node < graph.size(); ++node) {
    laplacian[node][node] = 1;
    for (const auto [neighbor, weight] : graph.get_edges(node))
      laplacian[node][neighbor] = -weight / std::sqrt(graph.volumes[node] * graph.volumes[neighbor]);
  }
  const Buffer<double> values = decompose_symmetric(laplacian).values;
  return {std::make_reverse_iterator(values.end()), std::make_reverse_iterator(values.begin())};
}

void expect_orthonormal(const WeightedGraph& graph, const LaplacianEigenpairs& pairs) {
  for (size_t a = 0; a < pairs.values.size(); ++a) {
    for (size_t b = 0; b <= a; ++b) {
      double product = 0;
      for (size_t node = 0; node < graph.size(); ++node)
        product += graph.volumes[node] * pairs.get_row(node)[a] * pairs.get_row(node)[b];
      ASSERT_NEAR(product, a == b ? 1 : 0, 1e-2) << "vectors " << a << " and " << b;
    }
  }
}

void expect_reference_eigenvalues(const WeightedGraph& graph, size_t count) {
  const std::vector<double> expected = compute_reference_eigenvalues(graph);
  const LaplacianEigenpairs pairs = compute_laplacian_eigenpairs(graph, count);
  ASSERT_EQ(pairs.values.size(), std::min(count, graph.size()));
  for (size_t j = 0; j < pairs.values.size(); ++j)
    EXPECT_NEAR(pairs.values[j], expected[j], 0.1 * expected[j] + 1e-9) << "eigenvalue " << j;
  expect_orthonormal(graph, pairs);
}

TEST(SparseEigensolver, MatchesDenseSolverOnRandomGraphs) {
  for_each_vector_target([] {
    SplitMix64 random(1);
    for (const size_t node_count : {2, 3, 20, 29, 60, 250}) {
      for (const size_t count : {2, 6, 13, 40}) {
        SCOPED_TRACE(concat(node_count, " nodes, ", count, " pairs"));
        GraphBuilder builder(node_count);
        builder.add_path({0, node_count});
        builder.add_random_edges({0, node_count}, random.next_below(4 * node_count), random);
        expect_reference_eigenvalues(builder.build(), count);
      }
    }
  });
}

TEST(SparseEigensolver, FindsRepeatedEigenvalues) {
  constexpr size_t kNodeCount = 200;
  GraphBuilder cycle(kNodeCount);
  GraphBuilder star(kNodeCount);
  GraphBuilder clique(kNodeCount);
  for (size_t node = 0; node < kNodeCount; ++node) {
    cycle.add_edge(node, (node + 1) % kNodeCount);
    star.add_edge(0, node);
  }
  clique.add_clique({0, kNodeCount});
  for (const GraphBuilder& builder : {cycle, star, clique}) expect_reference_eigenvalues(builder.build(), 7);
}

TEST(SparseEigensolver, FindsNearlyDisconnectedTriangle) {
  constexpr size_t kPathLength = 297;
  GraphBuilder builder(kPathLength + 3);
  builder.add_path({0, kPathLength});
  builder.add_clique({kPathLength, kPathLength + 3});
  builder.add_edge(100, kPathLength, 1e-6F);
  expect_reference_eigenvalues(builder.build(), 3);
}

TEST(SparseEigensolver, MatchesClosedFormOnLongPath) {
  constexpr size_t kNodeCount = 100'000;
  GraphBuilder builder(kNodeCount);
  builder.add_path({0, kNodeCount});
  const WeightedGraph graph = builder.build();
  const LaplacianEigenpairs pairs = compute_laplacian_eigenpairs(graph, 4);
  for (size_t j = 1; j < 4; ++j) {
    const double frequency = std::numbers::pi * static_cast<double>(j) / (kNodeCount - 1);
    EXPECT_NEAR(pairs.values[j] / (1 - std::cos(frequency)), 1, 0.25);
    double product = 0;
    for (size_t node = 0; node < kNodeCount; ++node)
      product +=
          graph.volumes[node] * pairs.get_row(node)[j] * std::cos(frequency * static_cast<double>(node));
    EXPECT_NEAR(std::abs(product) / std::sqrt(kNodeCount - 1), 1, 1e-2);
  }
}

}  // namespace
}  // namespace pgc::test
