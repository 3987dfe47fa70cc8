// Genie linkage and average linkage on sparse pairs, against their definitions.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <map>
#include <numeric>

#include "methods/capabilities/spanning_tree_linkage.h"
#include "methods/hierarchy/agglomerative/linkage.h"
#include "point_generators.h"
#include "runtime/parallel.h"
#include "support.h"

namespace pgc::test {
namespace {

using Cluster = std::vector<uint32_t>;

// The points of each node, ascending.
std::vector<Cluster> list_node_points(const MergeTree& tree) {
  std::vector<Cluster> nodes;
  for (uint32_t i = 0; i < tree.point_count(); ++i) nodes.push_back({i});
  for (const Merge& merge : tree.merges) {
    Cluster merged;
    std::ranges::merge(nodes[merge.left], nodes[merge.right], std::back_inserter(merged));
    nodes.push_back(merged);
  }
  return nodes;
}

// The cluster that each edge creates, in merge order, and the edge's length.
std::vector<std::pair<Cluster, double>> run_reference_genie(InputView points, std::vector<Edge> edges,
                                                            double threshold) {
  std::vector<uint32_t> labels(points.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::vector<std::pair<Cluster, double>> merges;
  while (!edges.empty()) {
    std::map<uint32_t, double> weights;
    for (size_t i = 0; i < points.size(); ++i) weights[labels[i]] += points.weights[i];
    double difference_sum = 0;
    double total = 0;
    for (const auto& [a, weight] : weights) {
      total += weight;
      for (const auto& [b, other_weight] : weights) difference_sum += std::max(0.0, weight - other_weight);
    }
    auto next = edges.begin();
    if (next->reduced_distance > 0 &&
        difference_sum / (static_cast<double>(weights.size() - 1) * total) > threshold)
      next = std::ranges::min_element(edges, {}, [&](const Edge& edge) {
        return std::min(weights[labels[edge.a]], weights[labels[edge.b]]);
      });
    std::ranges::replace(labels, uint32_t{labels[next->a]}, uint32_t{labels[next->b]});
    merges.emplace_back(Cluster(), points.space.to_distance(next->reduced_distance));
    for (uint32_t i = 0; i < points.size(); ++i) {
      if (labels[i] == labels[next->a]) merges.back().first.push_back(i);
    }
    edges.erase(next);
  }
  return merges;
}

RC_GTEST_PROP(Genie, MatchesTheDefinition, ()) {
  const uint64_t seed = generate_seed();
  const Input points = generate_points(seed, 80);
  const double threshold = std::array{0.0, 0.1, 0.3, 0.3, 0.7, 1.0}[mix64(seed) % 6];
  const SpanningTree spanning_tree = compute_minimum_spanning_tree(points);
  const MergeTree tree = build_genie_tree(points, spanning_tree, threshold);
  RC_ASSERT(tree.point_count() == points.size());
  const auto expected =
      run_reference_genie(points, {spanning_tree.edges.begin(), spanning_tree.edges.end()}, threshold);
  const std::vector<Cluster> nodes = list_node_points(tree);
  double height = std::numeric_limits<double>::infinity();
  for (size_t step = tree.merges.size(); step-- > 0;) {
    if (step < expected.size()) {
      RC_ASSERT(nodes[points.size() + step] == expected[step].first);
      height = std::min(height, expected[step].second);
    }
    RC_ASSERT(tree.merges[step].height == height);
  }
}

TEST(Genie, IsIndependentOfTheUnitOfTheWeights) {
  Points points = make_points(make_blobs(300, 2, 4, 1));
  for (size_t i = 0; i < points.size(); ++i) points.weights[i] = static_cast<double>(1 + i % 3);
  const SpanningTree spanning_tree = compute_minimum_spanning_tree(points);
  const std::vector<Cluster> expected = list_node_points(build_genie_tree(points, spanning_tree, 0.25));
  for (double& weight : points.weights) weight *= 0.1;
  EXPECT_EQ(list_node_points(build_genie_tree(points, spanning_tree, 0.25)), expected);
}

// Infinite if no pair is listed.
double compute_mean_distance(const SparseDistanceMatrix& matrix, const Cluster& left, const Cluster& right,
                             double missing_distance) {
  double sum = 0;
  bool is_connected = false;
  for (const uint32_t a : left) {
    for (const uint32_t b : right) {
      is_connected = is_connected || std::isfinite(matrix.get_distance(a, b));
      sum += std::min(matrix.get_distance(a, b), missing_distance);
    }
  }
  return is_connected ? sum / static_cast<double>(left.size() * right.size())
                      : std::numeric_limits<double>::infinity();
}

// Holds for every way of breaking ties.
RC_GTEST_PROP(SparseAverage, EachMergeJoinsTheClosestClusters, ()) {
  SplitMix64 random(generate_seed());
  const size_t count = 2 + random.next_below(40);
  const size_t sparsity = 1 + random.next_below(12);
  const bool has_ties = random.next_below(2) == 0;
  Buffer<DistanceEntry> pairs;
  double max_distance = 0;
  for (uint32_t a = 0; a < count; ++a) {
    for (uint32_t b = 0; b < a; ++b) {
      if (random.next_below(sparsity) != 0) continue;
      pairs.push_back(
          {a, b, has_ties ? 0.1 * static_cast<double>(random.next_below(4)) : random.next_uniform()});
      max_distance = std::max(max_distance, pairs.back().distance);
    }
  }
  auto matrix = std::make_shared<SparseDistanceMatrix>();
  matrix->assign(count, pairs);
  const std::optional<double> missing_distance =
      random.next_below(2) == 0 ? std::optional(3.0) : std::nullopt;
  const MergeTree tree = hierarchy::run_sparse_average(
      {matrix, make_index_range(count), Buffer<double>(count, 1.0)}, missing_distance);
  RC_ASSERT(tree.point_count() == count);
  const std::vector<Cluster> nodes = list_node_points(tree);
  const auto compute_height = [&](uint32_t a, uint32_t b) {
    return compute_mean_distance(*matrix, nodes[a], nodes[b], missing_distance.value_or(max_distance));
  };
  std::vector<uint32_t> active(count);
  std::iota(active.begin(), active.end(), 0);
  for (size_t step = 0; step < tree.merges.size(); ++step) {
    const Merge& merge = tree.merges[step];
    const double expected = compute_height(merge.left, merge.right);
    RC_ASSERT(merge.height == expected || std::abs(merge.height - expected) < 1e-12);
    for (size_t i = 0; i < active.size(); ++i) {
      for (size_t j = 0; j < i; ++j) RC_ASSERT(compute_height(active[i], active[j]) >= expected - 1e-12);
    }
    RC_ASSERT(std::erase(active, merge.left) + std::erase(active, merge.right) == 2U);
    active.push_back(count + step);
  }
}

}  // namespace
}  // namespace pgc::test
