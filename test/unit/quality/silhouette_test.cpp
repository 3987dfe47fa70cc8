#include "quality/silhouette.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <map>

#include "runtime/execution_context.h"
#include "support.h"

namespace pgc {
namespace {

// From the definition, with each point written out as often as its weight says.
double compute_reference_silhouette(const Points& points, Labels labels, size_t i) {
  if (labels[i] < 0) return kNaN;
  std::map<int32_t, std::pair<double, double>> sums;
  for (size_t j = 0; j < points.size(); ++j) {
    for (int copy = i == j ? 1 : 0; labels[j] >= 0 && copy < points.weights[j]; ++copy) {
      sums[labels[j]].first += points.space.compute_distance(points[i], points[j]);
      ++sums[labels[j]].second;
    }
  }
  double nearest = HUGE_VAL;
  for (const auto& [label, sum] : sums)
    nearest = label == labels[i] ? nearest : std::min(nearest, sum.first / sum.second);
  if (std::isinf(nearest)) return kNaN;
  const double own = sums[labels[i]].first / sums[labels[i]].second;
  return std::isnan(own) || own == nearest ? 0 : (nearest - own) / std::max(own, nearest);
}

Silhouette compute_exact_silhouette(const Points& points, Labels labels) {
  return estimate_silhouette(points, labels, points.size());
}

Buffer<int32_t> label_by_sign(const Points& points) {
  Buffer<int32_t> labels;
  for (size_t i = 0; i < points.size(); ++i)
    labels.push_back((points[i][0] > 0 ? 1 : 0) + (points[i][1] > 0 ? 2 : 0));
  return labels;
}

RC_GTEST_PROP(Silhouette, MatchesTheDefinitionInEveryNorm, (uint64_t seed)) {
  SplitMix64 random(seed);
  const size_t dims = 1 + random.next_below(12);
  Points points = test::make_points(test::make_blobs(2 + random.next_below(70), dims, 3, seed, 0.5));
  constexpr std::array kMetrics{Metric::euclidean, Metric::manhattan, Metric::chebyshev, Metric::minkowski,
                                Metric::gower};
  points.space.metric = kMetrics[random.next_below(kMetrics.size())];
  points.space.p = 3;
  points.space.divisor = points.space.metric == Metric::gower ? 4 : 1;
  if (random.next_below(2) == 0) {
    --points.space.numeric_dims;
    points.space.categories.push_back({100, 1.5});
  }
  Buffer<int32_t> labels;
  for (double& weight : points.weights) {
    weight = static_cast<double>(1 + random.next_below(3));
    labels.push_back(static_cast<int32_t>(random.next_below(6)) - 1);
  }
  std::vector<double> expected(points.size());
  for (size_t i = 0; i < points.size(); ++i) expected[i] = compute_reference_silhouette(points, labels, i);
  test::for_each_vector_target([&] {
    const Buffer<PointSilhouette> actual = compute_point_silhouettes(points, labels);
    for (size_t i = 0; i < points.size(); ++i)
      RC_ASSERT((std::isnan(expected[i]) ? std::isnan(actual[i].value)
                                         : std::abs(actual[i].value - expected[i]) < 1e-12));
  });
}

TEST(Silhouette, SamplingErrorMatchesStandardError) {
  Points points = test::make_points(test::make_blobs(6000, 3, 4, 1));
  for (size_t i = 0; i < points.size(); i += 7) points.weights[i] = 20;
  const Buffer<int32_t> labels = label_by_sign(points);
  const Silhouette exact = compute_exact_silhouette(points, labels);
  EXPECT_EQ(exact.standard_error, 0);
  constexpr int kSeeds = 30;
  double squares = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Silhouette sampled = estimate_silhouette(points, labels, 1000, seed);
    squares += std::pow((sampled.mean - exact.mean) / sampled.standard_error, 2);
    EXPECT_LT(sampled.standard_error, 0.02);
    EXPECT_NEAR(sampled.within_distance / exact.within_distance, 1, 0.05);
    EXPECT_NEAR(sampled.between_distance / exact.between_distance, 1, 0.05);
  }
  EXPECT_GT(squares / kSeeds, 0.3);
  EXPECT_LT(squares / kSeeds, 3);
}

TEST(Silhouette, RowsBeyondTheExactSizeAreCloseToTheDefinition) {
  Points points = test::make_points(test::make_blobs(get_max_exact_points(2) + 5000, 2, 4, 3));
  for (size_t i = 0; i < points.size(); i += 7) points.weights[i] = 5;
  Buffer<int32_t> labels = label_by_sign(points);
  // A row in no cluster, one alone in its own, and a cluster too small to be sampled.
  labels[0] = -1;
  labels[1] = 4;
  std::fill_n(&labels[2], 3, 5);
  const Buffer<PointSilhouette> actual = compute_point_silhouettes(points, labels);
  EXPECT_TRUE(std::isnan(actual[0].value));
  EXPECT_EQ(actual[1].value, 0);
  for (size_t i = 2; i < points.size(); i += i < 5 ? 1 : 997)
    EXPECT_NEAR(actual[i].value, compute_reference_silhouette(points, labels, i), 0.05) << i;
}

TEST(Silhouette, DoesNotDependOnTheThreads) {
  const Points points = test::make_points(test::make_blobs(3000, 4, 4, 2));
  const Buffer<int32_t> labels = label_by_sign(points);
  const auto compute_with_threads = [&](size_t threads) {
    const ExecutionContext context(threads);
    return std::pair(compute_exact_silhouette(points, labels).mean,
                     estimate_silhouette(points, labels, 500).mean);
  };
  EXPECT_EQ(compute_with_threads(1), compute_with_threads(3));
}

}  // namespace
}  // namespace pgc
