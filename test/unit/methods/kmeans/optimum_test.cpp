// How good the optima are: 'exact' against exhaustive searches, the default against restarts, and k-medoids.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <cmath>

#include "methods/kmeans/exact/exact.h"
#include "support.h"

namespace pgc::kmeans {
namespace {

double compute_objective(const FeatureTable& table, size_t k, std::string_view options) {
  return test::run_clustering(table, concat(R"({"scale": "none", "k": )", k, ", ", options, "}"))
      .model.value()
      .get_summary()
      .objective;
}

double compute_within_squares(const Points& points, const std::vector<size_t>& members) {
  double weight = 0;
  double pairs = 0;
  for (const size_t a : members) {
    weight += points.weights[a];
    for (const size_t b : members)
      pairs +=
          points.weights[a] * points.weights[b] * points.space.compute_reduced_distance(points[a], points[b]);
  }
  return members.empty() ? 0 : pairs / weight / 2;
}

double compute_inertia(const Points& points, const Matrix& centers) {
  double total = 0;
  for (size_t i = 0; i < points.size(); ++i) {
    double min_distance = INFINITY;
    for (size_t c = 0; c < centers.row_count(); ++c)
      min_distance = std::min(min_distance, points.space.compute_reduced_distance(points[i], centers[c]));
    total += points.weights[i] * min_distance;
  }
  return total;
}

// By dynamic programming over all subsets.
double find_exhaustive_optimum(const Points& points, size_t k) {
  std::vector<double> one(size_t{1} << points.size());
  for (size_t set = 0; set < one.size(); ++set) {
    std::vector<size_t> members;
    for (size_t rest = set; rest != 0; rest &= rest - 1) members.push_back(std::countr_zero(rest));
    one[set] = compute_within_squares(points, members);
  }
  std::vector<double> best = one;
  for (size_t clusters = 1; clusters < k; ++clusters) {
    for (size_t set = one.size() - 1; set > 0; --set) {
      for (size_t part = set; part > 0; part = (part - 1) & set)
        best[set] = std::min(best[set], one[part] + best[set ^ part]);
    }
  }
  return best.back();
}

Points make_weighted_points(const Matrix& rows, uint64_t seed) {
  Points points = test::make_points(rows);
  for (size_t i = 0; i < points.size(); ++i)
    points.weights[i] = 0.25 * static_cast<double>(1 + mix64(seed + i) % 8);
  return points;
}

RC_GTEST_PROP(Exact, SearchFindsOptimumFromPoorStart, (uint64_t seed)) {
  const size_t k = 2 + seed % 4;
  const Points points = make_weighted_points(
      test::make_blobs(10, *rc::gen::element<size_t>(2, 5, 40), 2, seed, *rc::gen::element(0.0, 0.5)), seed);
  Buffer<int32_t> initial_labels;
  for (size_t i = 0; i < points.size(); ++i) initial_labels.push_back(static_cast<int32_t>(i % k));
  RC_ASSERT(compute_inertia(points, solve_exact(points, k, initial_labels)) <=
            find_exhaustive_optimum(points, k) * (1 + 1e-8));
}

RC_GTEST_PROP(Exact, OneDimensionMatchesReference, (uint64_t seed)) {
  const size_t count = 12 + mix64(seed) % 150;
  const size_t k = 1 + mix64(seed + 1) % 11;
  Matrix rows = test::make_blobs(count, 1, 5, seed);
  // Tight clusters far apart, which prefix sums cannot resolve.
  if (seed % 2 == 0) {
    for (size_t i = 0; i < count; i += 2) rows[i][0] += 1e9;
  }
  const Points shuffled = make_weighted_points(rows, seed);
  const Matrix centers = solve_1d(shuffled, k);

  std::vector<size_t> order = test::make_permutation(count, 0);
  std::ranges::sort(order, {}, [&](size_t i) { return rows[i][0]; });
  std::vector<double> best(count + 1, INFINITY);
  best[0] = 0;
  for (size_t clusters = 0; clusters < k; ++clusters) {
    for (size_t end = count; end > 0; --end) {
      double weight = 0;
      double sum = 0;
      double squares = 0;
      for (size_t cut = end; cut-- > 0;) {
        const double difference = rows[order[cut]][0] - rows[order[end - 1]][0];
        weight += shuffled.weights[order[cut]];
        sum += shuffled.weights[order[cut]] * difference;
        squares += shuffled.weights[order[cut]] * difference * difference;
        best[end] = std::min(best[end], best[cut] + squares - sum * sum / weight);
      }
    }
  }
  RC_ASSERT(centers.row_count() == k);
  RC_ASSERT(std::abs(compute_inertia(shuffled, centers) / best[count] - 1) < 1e-6);
}

TEST(Exact, ThreeDozenRowsInTenDimensions) {
  const FeatureTable table = test::make_table(test::make_blobs(36, 10, 1, 4));
  EXPECT_LE(compute_objective(table, 5, R"("method": "kmeans", "algorithm": "exact")"),
            compute_objective(table, 5, R"("method": "kmeans", "restarts": 50)") * (1 + 1e-12));
}

TEST(Exact, FewClustersOfRowsWithoutStructure) {
  const FeatureTable table = test::make_table(test::make_blobs(kMaxExactPoints, 2, 1, 4));
  for (const size_t k : {2, 3}) {
    EXPECT_LE(compute_objective(table, k, R"("method": "kmeans", "algorithm": "exact")"),
              compute_objective(table, k, R"("method": "kmeans", "restarts": 50)") * (1 + 1e-12));
  }
}

TEST(Search, BeatsTenRestarts) {
  double actual = 0;
  double restarts = 0;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const FeatureTable table = test::make_table(test::make_blobs(3000, 2 + seed, 40, seed));
    actual += std::log(compute_objective(table, 30, R"("method": "kmeans")"));
    restarts += std::log(compute_objective(
        table, 30, R"("method": "kmeans", "init": "kmeans++", "restarts": 10, "algorithm": "lloyd")"));
  }
  EXPECT_LT(actual / 8, restarts / 8 - 0.005);
}

TEST(Search, ASampleDoesNotLoseATinyFarCluster) {
  Matrix rows = test::make_blobs(200'000, 2, 3, 9);
  for (size_t i = 0; i < 3; ++i) rows[i][0] += 5000;
  EXPECT_EQ(test::run_clustering(test::make_table(rows), R"({"method": "kmeans", "k": 4, "scale": "none"})")
                .model.value()
                .get_clusters()
                .back()
                .size,
            3);
}

RC_GTEST_PROP(Medoids, NoImprovingSwapRemains, (uint64_t seed)) {
  const Matrix rows = test::make_blobs(40, 3, 4, seed);
  const size_t k = 1 + seed % 5;
  const std::string metric = *rc::gen::element<std::string>("euclidean", "manhattan", "chebyshev");
  const PipelineResult result = test::run_clustering(
      test::make_table(rows),
      concat(R"({"method": "kmedoids", "scale": "none", "k": )", k, R"(, "metric": ")", metric, "\"}"));
  const Model& model = result.model.value();
  const auto compute_cost_with_swap = [&](size_t replaced, const double* by) {
    double total = 0;
    for (size_t i = 0; i < rows.row_count(); ++i) {
      double min_distance = INFINITY;
      for (size_t m = 0; m < k; ++m)
        min_distance =
            std::min(min_distance, model.get_encoding().get_space().compute_distance(
                                       rows[i], m == replaced ? by : model.get_clusters()[m].center.data()));
      total += min_distance;
    }
    return total;
  };
  RC_ASSERT(std::abs(compute_cost_with_swap(k, nullptr) - model.get_summary().objective) < 1e-9);
  for (size_t swap = 0; swap < k * rows.row_count(); ++swap)
    RC_ASSERT(compute_cost_with_swap(swap % k, rows[swap / k]) > model.get_summary().objective - 1e-9);
}

}  // namespace
}  // namespace pgc::kmeans
