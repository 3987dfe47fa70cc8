// The neighbor graph, the query index and the approximate spanning tree, against brute-force loops.
#include "neighbors/graph/neighbor_graph.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <set>

#include "neighbors/graph/fast_scan_index.h"
#include "neighbors/graph/fast_scan_search.h"
#include "neighbors/nearest_neighbor_classifier.h"
#include "neighbors/spanning_tree.h"
#include "point_generators.h"
#include "runtime/disjoint_sets.h"
#include "support.h"

namespace pgc::test {
namespace {

using enum NeighborSearch;

// The finite reduced distances from point `index` of `queries` to `points`, ascending.
std::vector<double> sort_distances(InputView queries, size_t index, InputView points,
                                   size_t excluded = SIZE_MAX) {
  std::vector<double> distances;
  for (size_t other = 0; other < points.size(); ++other) {
    const double distance = queries.compute_reduced_distance(index, points, other);
    if (other != excluded && std::isfinite(distance)) distances.push_back(distance);
  }
  std::ranges::sort(distances);
  return distances;
}

// Over every `step`th point. Also checks that those rows are well formed.
double measure_recall(InputView points, const NeighborGraph& graph, size_t neighbor_count, size_t step = 1) {
  size_t hit_count = 0;
  size_t total_count = 0;
  for (size_t i = 0; i < points.size(); i += step) {
    const std::vector<double> expected = sort_distances(points, i, points, i);
    const std::span<const uint32_t> neighbors = graph.get_neighbors(i);
    EXPECT_EQ(neighbors.size(), std::min(neighbor_count, expected.size()));
    EXPECT_EQ(std::set(neighbors.begin(), neighbors.end()).size(), neighbors.size());
    EXPECT_FALSE(std::ranges::contains(neighbors, i));
    EXPECT_TRUE(std::ranges::is_sorted(graph.get_reduced_distances(i)));
    for (size_t rank = 0; rank < neighbors.size(); ++rank, ++total_count) {
      const double distance = points.compute_reduced_distance(i, points, neighbors[rank]);
      EXPECT_NEAR(graph.get_reduced_distances(i)[rank], distance, graph.is_approximate ? 0.03 * distance : 0);
      hit_count += distance <= expected[neighbors.size() - 1] * (graph.is_approximate ? 1 + 1e-5 : 1);
    }
  }
  return total_count == 0 ? 1 : static_cast<double>(hit_count) / static_cast<double>(total_count);
}

double sum_edge_lengths(const MetricSpace& space, const SpanningTree& tree) {
  double sum = 0;
  for (const Edge& edge : tree.edges) sum += space.to_distance(edge.reduced_distance);
  return sum;
}

// `cluster_count` Gaussian clusters of unit spread, whose centers have the spread `separation`.
Points make_separated_points(size_t count, size_t dims, size_t cluster_count, double separation) {
  SplitMix64 random(count);
  Matrix centers(cluster_count, dims);
  for (double& value : centers.get_values()) value = separation * sample_normal(random);
  Matrix rows(count, dims);
  for (size_t i = 0; i < count; ++i) {
    const double* center = centers[random.next_below(cluster_count)];
    for (size_t j = 0; j < dims; ++j) rows[i][j] = center[j] + sample_normal(random);
  }
  return make_points(rows);
}

RC_GTEST_PROP(NeighborGraph, ExactSearchMatchesBruteForce, ()) {
  const uint64_t seed = generate_seed();
  const Input points = generate_points(seed, 150);
  const size_t neighbor_count = seed % 8 == 0 ? SIZE_MAX : seed % 23;
  const NeighborGraph graph = build_neighbor_graph(points, neighbor_count);
  RC_ASSERT(!graph.is_approximate);
  RC_ASSERT(measure_recall(points, graph, neighbor_count) == 1);
}

RC_GTEST_PROP(NeighborGraph, ApproximateSearchIsAccurateAndDeterministic, ()) {
  const uint64_t seed = generate_seed();
  const Input points = generate_points(seed, 300);
  const size_t neighbor_count = 1 + seed % 20;
  const NeighborGraph expected = build_neighbor_graph(points, neighbor_count, approximate);
  RC_ASSERT(measure_recall(points, expected, neighbor_count) >= 0.95);
  const ExecutionContext context(3);
  const NeighborGraph graph = build_neighbor_graph(points, neighbor_count, approximate);
  RC_ASSERT(std::ranges::equal(graph.neighbors, expected.neighbors));
  RC_ASSERT(std::ranges::equal(graph.reduced_distances, expected.reduced_distances));
}

TEST(NeighborGraph, HasRecallOf95PercentInEachNormAndInstructionSet) {
  Points points = make_separated_points(2500, 21, 5, 1);
  const ExecutionContext context(2);
  for (const Metric metric : {Metric::euclidean, Metric::manhattan, Metric::chebyshev}) {
    points.space.metric = metric;
    for_each_vector_target([&] {
      EXPECT_GE(measure_recall(points, build_neighbor_graph(points, 15, approximate), 15, 13), 0.95);
    });
  }
}

TEST(NeighborGraph, IsIndependentOfScaleAndResolvesTightDistantClusters) {
  for (const double separation : {1e2, 1e8}) {
    for (const double scale : {1e-90, 1e80}) {
      Points points = make_separated_points(1500, 12, 4, separation);
      for (double& value : points.coords.get_values()) value *= scale;
      EXPECT_GE(measure_recall(points, build_neighbor_graph(points, 10, approximate), 10, 5), 0.95);
    }
  }
}

TEST(NeighborGraph, AcceptsMissingValuesAndCategoriesWithManyLevels) {
  Points points = make_separated_points(1500, 12, 6, 1);
  points.space = {.metric = Metric::gower,
                  .numeric_dims = 11,
                  .divisor = 12,
                  .dimension_weights = Buffer<double>(12, 1.0)};
  points.space.categories.push_back({40, 3});
  for (size_t i = 0; i < points.size(); ++i) {
    points.coords[i][11] = static_cast<double>(mix64(i) % 40);
    if (i % 5 == 0) points.coords[i][i % 12] = std::nan("");
  }
  EXPECT_GE(measure_recall(points, build_neighbor_graph(points, 10, approximate), 10, 5), 0.95);
}

TEST(NeighborGraph, CompactPointsGiveTheGraphOfDensePoints) {
  Points dense = make_separated_points(1000, 20, 3, 1e4);
  CompactPoints compact{Float32Matrix(dense.size(), dense.dims()), dense.weights, dense.space};
  for (size_t i = 0; i < dense.size(); ++i) {
    for (size_t j = 0; j < dense.dims(); ++j)
      dense.coords[i][j] = compact.values[i][j] = static_cast<float>(dense[i][j]);
  }
  for (const NeighborSearch search : {exact, approximate})
    EXPECT_TRUE(std::ranges::equal(build_neighbor_graph(compact, 7, search).neighbors,
                                   build_neighbor_graph(dense, 7, search).neighbors));
}

TEST(NeighborGraph, IsApproximateOnlyForManyPointsInManyDimensions) {
  EXPECT_FALSE(is_search_approximate(1'000'000, {.numeric_dims = 10}, automatic));
  EXPECT_FALSE(is_search_approximate(50'000, {.numeric_dims = 15}, automatic));
  EXPECT_FALSE(is_search_approximate(3000, {.numeric_dims = 768}, automatic));
  EXPECT_FALSE(is_search_approximate(1'000'000, {.numeric_dims = 768}, exact));
  EXPECT_TRUE(is_search_approximate(100'000, {.numeric_dims = 20}, automatic));
}

NeighborGraph convert_to_graph(const ivf::CellIndex& index, const ivf::CandidateLists& lists) {
  NeighborGraph graph = NeighborGraph::allocate_rows(index.get_points().size(), lists.get_length());
  graph.is_approximate = true;
  for (size_t edge = 0; edge < graph.neighbors.size(); ++edge) {
    const auto [point, code] = lists.get_candidate(edge / lists.get_length(), edge % lists.get_length());
    graph.neighbors[edge] = point;
    graph.reduced_distances[edge] = index.to_reduced_distance(code);
  }
  return graph;
}

// With a max_cosine far above 1 no shell is skipped, so only the quantizer loses neighbors.
TEST(FastScanIndex, FindsNeighborsAtAnyScaleInEachInstructionSetAndThreadCount) {
  for (const size_t dims : {3, 21, 45, 130}) {
    Points points = make_separated_points(1500, dims, 5, 2);
    // Outliers and a tight cluster make the scores of other points overflow.
    for (size_t i = 0; i < points.size(); ++i) {
      for (size_t j = 0; j < dims; ++j) points.coords[i][j] *= i % 97 == 1 ? 30 : i % 5 == 0 ? 0.3 : 1;
    }
    const ivf::CellIndex index(ivf::PointSource::from_input(points), points.space);
    const GroupedIndices cells = ivf::partition_into_cells(index.get_points().vectors, 200);
    const ivf::FastScanIndex fast_scan(index.get_points().vectors, cells);
    const auto build_graph = [&] {
      ivf::CandidateLists lists(points.size(), 10);
      fast_scan.search_all_points(1000, lists);
      return convert_to_graph(index, lists);
    };
    const NeighborGraph expected = build_graph();
    // In 3 dimensions every neighbor is within the error of the threshold, so the margin of 1.5 standard
    // deviations keeps 93.3%. The calibration rejects such a recall.
    EXPECT_GE(measure_recall(points, expected, 10, 7), dims == 3 ? 0.92 : 0.97) << dims;
    const ExecutionContext context(3);
    for_each_vector_target(
        [&] { EXPECT_TRUE(std::ranges::equal(build_graph().neighbors, expected.neighbors)) << dims; });
  }
}

TEST(FastScanSearch, HasRecallOf95PercentAndDeclinesIfProbingIsCheap) {
  const Points points = make_separated_points(40'000, 24, 3, 0.5);
  const ExecutionContext context(2);
  const ivf::CellIndex index(ivf::PointSource::from_input(points), points.space);
  EXPECT_FALSE(ivf::find_candidates_by_fast_scan(index, 15, 4));
  const auto lists = ivf::find_candidates_by_fast_scan(index, 15, index.get_cell_count());
  ASSERT_TRUE(lists);
  EXPECT_GE(measure_recall(points, convert_to_graph(index, *lists), 15, 131), 0.95);
}

RC_GTEST_PROP(NeighborIndex, FindsStoredPointsAndIsIndependentOfTheBatch, ()) {
  const uint64_t seed = generate_seed();
  const Input input = generate_points(seed, 200);
  RC_PRE(!input.get_view().is_precomputed());
  const Points& points = input.get_dense();
  const Points stored = points.select_subset(make_index_range((points.size() + 1) / 2));
  const NeighborSearch search = seed % 4 == 0 ? exact : approximate;
  const NeighborIndex index(stored.coords, stored.space, search);
  std::vector<const double*> queries;
  for (size_t i = 0; i < points.size(); ++i) queries.push_back(points[i]);
  const size_t neighbor_count = 1 + seed % 13;
  const NeighborGraph batch = index.find_neighbors(queries, neighbor_count);
  for (size_t q = 0; q < queries.size(); ++q) {
    RC_ASSERT(std::ranges::equal(index.find_neighbors({&queries[q], 1}, neighbor_count).neighbors,
                                 batch.get_neighbors(q)));
    const std::span<const double> distances = batch.get_reduced_distances(q);
    RC_ASSERT(distances.size() == std::min(neighbor_count, stored.size()));
    RC_ASSERT(distances.back() ==
              points.space.compute_reduced_distance(points[q], stored[batch.get_neighbors(q).back()]));
    if (q < stored.size()) RC_ASSERT(distances[0] == 0);
    if (search == exact)
      RC_ASSERT(distances.back() == sort_distances(points, q, stored)[distances.size() - 1]);
  }
}

TEST(NeighborIndex, ExactSearchOfCellsMatchesTheTree) {
  for (const double separation : {0.3, 1e6}) {
    Points points = make_separated_points(14'100, 52, 200, separation);
    // Rounding makes ties. The extreme values exceed the range of the embedding.
    for (double& value : points.coords.get_values()) value = std::round(value);
    points.coords[40][0] = points.coords[14'050][0] = 1e30;
    points.coords[14'051][1] = -1e12;
    const Points stored = points.select_subset(make_index_range(14'000));
    ASSERT_TRUE(NeighborIndex::uses_cells(stored.size(), stored.space, exact));
    std::vector<const double*> queries;
    for (size_t i = 13'980; i < points.size(); ++i) queries.push_back(points[i]);
    const NeighborGraph graph = NeighborIndex(stored.coords, stored.space, exact).find_neighbors(queries, 5);
    const KdTree tree(stored);
    NeighborGraph expected = NeighborGraph::allocate_rows(queries.size(), 5);
    for (size_t q = 0; q < queries.size(); ++q) tree.find_neighbors(queries[q], expected.get_row(q));
    EXPECT_FALSE(graph.is_approximate);
    EXPECT_TRUE(std::ranges::equal(graph.neighbors, expected.neighbors));
    EXPECT_TRUE(std::ranges::equal(graph.reduced_distances, expected.reduced_distances));
  }
}

TEST(NearestNeighborClassifier, ApproximateSearchSurvivesSavingAndHasRecallOf95Percent) {
  const Points points = make_separated_points(3600, 30, 5, 1);
  const Points stored = points.select_subset(make_index_range(3000));
  Buffer<int32_t> labels;
  for (size_t i = 0; i < stored.size(); ++i) labels.push_back(static_cast<int32_t>(i));
  const NearestNeighborClassifier original(stored, labels, {}, true);
  const NearestNeighborClassifier loaded(original.save().get_view(), stored.space, stored.size());
  EXPECT_TRUE(loaded.is_approximate());
  const NearestNeighborClassifier reference(stored, labels);
  const ExecutionContext context(2);
  const auto matches = loaded.find_nearest_in_batch(points.coords, {0, points.size()});
  size_t miss_count = 0;
  for (size_t i = 0; i < points.size(); ++i) {
    EXPECT_EQ(matches[i]->label, i < stored.size() ? labels[i] : original.find_nearest(points[i])->label);
    EXPECT_EQ(matches[i]->is_equal, i < stored.size());
    if (i >= stored.size()) miss_count += matches[i]->label != reference.find_nearest(points[i])->label;
  }
  EXPECT_LE(miss_count, 30);
  EXPECT_FALSE(loaded.find_nearest(points[3000], matches[3000]->reduced_distance / 2));
}

RC_GTEST_PROP(ApproximateSpanningTree, SpansThePointsWithExactLengths, ()) {
  const uint64_t seed = generate_seed();
  const Input input = generate_points(seed, 300);
  const InputView points = input;
  const auto min_weight =
      static_cast<double>(seed % 3 == 0 ? 0 : 1 + mix64(seed) % (seed % 4 == 0 ? 150 : 20));
  const SpanningTree tree = compute_minimum_spanning_tree(points, min_weight, approximate);
  const SpanningTree expected = compute_minimum_spanning_tree(points, min_weight);
  RC_ASSERT(tree.edges.size() == expected.edges.size());
  RC_ASSERT(std::ranges::is_sorted(tree.edges, {}, &Edge::reduced_distance));
  DisjointSets sets(points.size());
  for (const Edge& edge : tree.edges) {
    RC_ASSERT(sets.unite(edge.a, edge.b));
    const double core_distance =
        min_weight > 0 ? std::max(tree.core_distances[edge.a], tree.core_distances[edge.b]) : 0;
    RC_ASSERT(edge.reduced_distance ==
              std::max(core_distance, points.compute_reduced_distance(edge.a, points, edge.b)));
  }
  if (min_weight <= 20)
    RC_ASSERT(sum_edge_lengths(points.space, tree) <= 1.03 * sum_edge_lengths(points.space, expected));
  const ExecutionContext context(3);
  const auto to_tuple = [](const Edge& edge) { return std::tuple(edge.a, edge.b, edge.reduced_distance); };
  RC_ASSERT(std::ranges::equal(compute_minimum_spanning_tree(points, min_weight, approximate).edges,
                               tree.edges, {}, to_tuple, to_tuple));
}

TEST(ApproximateSpanningTree, ConnectsTheComponentsOfTheGraphByShortEdges) {
  for (const size_t cluster_count : {4, 100}) {
    const Points points = make_separated_points(4000, 20, cluster_count, 10);
    const SpanningTree expected = compute_minimum_spanning_tree(points);
    const SpanningTree tree =
        compute_spanning_tree_from_graph(points, build_neighbor_graph(points, 15, approximate));
    EXPECT_TRUE(tree.is_approximate);
    ASSERT_EQ(tree.edges.size(), expected.edges.size());
    for (size_t e = points.size() - cluster_count; e < tree.edges.size(); ++e)
      EXPECT_LE(std::sqrt(tree.edges[e].reduced_distance / expected.edges[e].reduced_distance), 1.02);
  }
}

TEST(ApproximateSpanningTree, EstimatesCoreDistancesBeyondTheGraphFromASample) {
  const Points points = make_separated_points(3000, 20, 3, 2);
  const Buffer<double> expected = compute_core_distances(points, 300, exact);
  const Buffer<double> estimates = compute_core_distances(points, 300, approximate);
  for (size_t i = 0; i < points.size(); ++i) EXPECT_NEAR(std::sqrt(estimates[i] / expected[i]), 1, 0.08);
}

}  // namespace
}  // namespace pgc::test
