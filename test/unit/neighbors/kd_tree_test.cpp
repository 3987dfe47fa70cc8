// The k-d tree and what is built on it, against brute-force loops over all pairs.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <numeric>

#include "distance/column_block.h"
#include "neighbors/core_distances.h"
#include "neighbors/nearest_neighbor_classifier.h"
#include "neighbors/spanning_tree.h"
#include "point_generators.h"
#include "support.h"

namespace pgc::test {
namespace {

using Triple = std::tuple<uint32_t, uint32_t, double>;

std::vector<Triple> run_kruskal(InputView points, const Buffer<double>& cores) {
  std::vector<std::tuple<double, double, uint32_t, uint32_t>> pairs;
  for (uint32_t a = 0; a < points.size(); ++a) {
    for (uint32_t b = a + 1; b < points.size(); ++b) {
      const double base_distance = points.compute_reduced_distance(a, points, b);
      const double distance = cores.empty() ? base_distance : std::max({base_distance, cores[a], cores[b]});
      if (std::isfinite(distance)) pairs.emplace_back(distance, base_distance, a, b);
    }
  }
  std::ranges::sort(pairs);
  std::vector<uint32_t> sets(points.size());
  std::iota(sets.begin(), sets.end(), 0);
  std::vector<Triple> edges;
  for (const auto& [distance, base_distance, a, b] : pairs) {
    if (sets[a] == sets[b]) continue;
    std::ranges::replace(sets, uint32_t{sets[a]}, uint32_t{sets[b]});
    edges.emplace_back(a, b, distance);
  }
  return edges;
}

std::vector<Triple> list_edges(const SpanningTree& tree) {
  std::vector<Triple> edges;
  for (const Edge& edge : tree.edges) edges.emplace_back(edge.a, edge.b, edge.reduced_distance);
  return edges;
}

RC_GTEST_PROP(MetricSpace, BatchDistancesEqualScalarDistances, ()) {
  const Input input = generate_points(generate_seed(), 100);
  RC_PRE(!input.get_view().is_precomputed());
  const Points& points = input.get_dense();
  const size_t stride = MetricSpace::get_padded_count(points.size());
  Matrix columns(points.dims(), stride);
  transpose_points([&](size_t i) { return points[i % points.size()]; }, stride, points.dims(), columns[0],
                   stride);
  for_each_vector_target([&] {
    size_t rows = 0;
    ColumnBlock{columns[0], stride, points.size()}.for_each_row(
        points.space, {0, points.size()}, 1, [&](size_t i) { return points[i]; },
        [&](size_t i, const double* distances) {
          RC_ASSERT(i == rows++);
          for (size_t other = 0; other < points.size(); ++other)
            RC_ASSERT(distances[other] == points.space.compute_reduced_distance(points[i], points[other]));
        });
    RC_ASSERT(rows == points.size());
  });
}

RC_GTEST_PROP(SpanningTree, MatchesKruskal, ()) {
  const uint64_t seed = generate_seed();
  const Input points = generate_points(seed, 400);
  const auto min_weight =
      static_cast<double>(seed % 3 == 0 ? 0 : 1 + SplitMix64(seed).next_below(seed % 4 == 0 ? 150 : 20));
  const Buffer<double> cores =
      min_weight > 0 ? compute_reference_core_distances(points, min_weight) : Buffer<double>();
  const std::vector<Triple> expected = run_kruskal(points, cores);
  const ExecutionContext context(2);
  for_each_vector_target([&] {
    const SpanningTree tree = compute_minimum_spanning_tree(points, min_weight);
    RC_ASSERT(std::ranges::equal(tree.core_distances, cores));
    RC_ASSERT(list_edges(tree) == expected);
  });
  if (min_weight > 0) RC_ASSERT(std::ranges::equal(compute_core_distances(points, min_weight), cores));
}

// Large enough for several levels of nodes, and for threads to share the work.
TEST(SpanningTree, EdgeWeightsMatchPrim) {
  const Points points = make_points(make_blobs(6000, 3, 12, 1));
  std::vector<double> min_distances(points.size(), INFINITY);
  std::vector<double> expected;
  for (size_t last = 0; expected.size() + 1 < points.size();) {
    min_distances[last] = NAN;
    size_t next = last;
    for (size_t i = 0; i < points.size(); ++i) {
      if (std::isnan(min_distances[i])) continue;
      min_distances[i] =
          std::min(min_distances[i], points.space.compute_reduced_distance(points[last], points[i]));
      if (next == last || min_distances[i] < min_distances[next]) next = i;
    }
    expected.push_back(min_distances[last = next]);
  }
  std::ranges::sort(expected);
  const ExecutionContext context(2);
  EXPECT_TRUE(
      std::ranges::equal(compute_minimum_spanning_tree(points).edges, expected, {}, &Edge::reduced_distance));
}

// A tree over binary features splits where their values change, not at node boundaries.
TEST(SpanningTree, MatchesKruskalWithBinaryFeatures) {
  Points points = make_points(make_blobs(900, 6, 3, 2));
  for (size_t i = 0; i < points.size(); ++i) {
    for (double& value : points.coords.get_row(i).subspan(1)) value = value > 1 ? 30 : 0;
  }
  for (const double min_weight : {5, 90}) {
    EXPECT_EQ(list_edges(compute_minimum_spanning_tree(points, min_weight)),
              run_kruskal(points, compute_reference_core_distances(points, min_weight)));
  }
}

RC_GTEST_PROP(LabeledPoints, FindsTheFirstNearestAfterSaving, ()) {
  const Input input = generate_points(generate_seed(), 1500);
  RC_PRE(!input.get_view().is_precomputed());
  const Points& points = input.get_dense();
  Buffer<int32_t> labels;
  Buffer<bool> chosen;
  for (size_t i = 0; i < points.size(); ++i) {
    labels.push_back(static_cast<int32_t>(i) - 1);
    chosen.push_back(i % 16 != 0);
  }
  const Buffer<char> text = NearestNeighborClassifier(points, labels, chosen).save().serialize();
  const NearestNeighborClassifier loaded(Json::parse({text.data(), text.size()}).get_view(), points.space,
                                         points.size());
  for (size_t query = 0; query < points.size(); query += 16) {
    std::pair<double, int32_t> best(INFINITY, 0);
    for (size_t i = 0; i < points.size(); ++i) {
      if (chosen[i])
        best = std::min(best, {points.space.compute_reduced_distance(points[query], points[i]), labels[i]});
    }
    const auto actual = loaded.find_nearest(points[query]);
    RC_ASSERT(actual.has_value() == (points.size() > 1));
    if (!actual) continue;
    RC_ASSERT(std::pair(actual->reduced_distance, actual->label) == best);
    RC_ASSERT(loaded.find_nearest(points[query], best.first).has_value());
    RC_ASSERT(!loaded.find_nearest(points[query], kd::get_exclusive_radius(best.first)));
  }
}

TEST(LabeledPoints, RejectsCorruptInput) {
  const MetricSpace line = make_points(Matrix(1, 1)).space;
  const auto load = [&](std::string_view count, std::string_view coordinates, std::string_view labels) {
    const Json saved = Json::parse(concat(R"({"label_bytes": 1, "count": )", count, R"(, "coordinates": [")",
                                          coordinates, R"("], "labels": [")", labels, R"("]})"));
    const double origin = 0;
    return NearestNeighborClassifier(saved.get_view(), line, 1).find_nearest(&origin)->reduced_distance;
  };
  EXPECT_EQ(load("1", "AAAAAAAAAEA=", "AQ=="), 4);
  EXPECT_THROW(load("2", "AAAAAAAAAEA=", "AQ=="), Error);
  EXPECT_THROW(load("1", "AAAAAAAA+H8=", "AQ=="), Error);  // NaN
  EXPECT_THROW(load("1", "AAAA AAAAEA=", "AQ=="), Error);
  EXPECT_THROW(load("1", "AAAAAAAAAEA=", "Ag=="), Error);
}

}  // namespace
}  // namespace pgc::test
