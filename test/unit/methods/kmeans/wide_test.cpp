// The search for large inputs with many dimensions, and its quantized distances.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "distance/euclidean.h"
#include "methods/kmeans/breathing_search.h"
#include "methods/kmeans/lloyd.h"
#include "methods/kmeans/wide/distance_rows.h"
#include "methods/kmeans/wide/nearest_centers.h"
#include "methods/kmeans/wide/quantized_center_index.h"
#include "methods/kmeans/wide/wide_kmeans.h"
#include "point_generators.h"
#include "preprocessing/metric_transform.h"
#include "runtime/execution_context.h"
#include "runtime/parallel.h"
#include "support.h"

namespace pgc::kmeans {
namespace {

// Rows on a grid or not, with a common offset, and with norms that differ by orders of magnitude.
Points generate_wide_points(uint64_t seed) {
  SplitMix64 random(seed);
  Matrix rows = test::make_blobs(150, 1 + random.next_below(70), 5, seed, 4.0 * random.next_below(2));
  const double offset = random.next_below(2) == 0 ? 0 : 1e6;
  const double scale = std::pow(10.0, static_cast<double>(random.next_below(240)) - 170);
  const size_t max_exponent = 1 + 6 * random.next_below(2);
  for (size_t i = 0; i < rows.row_count(); ++i) {
    const double row_scale = std::pow(10.0, static_cast<double>(random.next_below(max_exponent)));
    for (double& value : rows.get_row(i)) value = (value * row_scale + offset) * scale;
  }
  return test::make_points(rows);
}

QuantizedVectors::Precision generate_precision() {
  return *rc::gen::element(QuantizedVectors::Precision::int8, QuantizedVectors::Precision::int16);
}

RC_GTEST_PROP(QuantizedVectors, ErrorBoundsHold, ()) {
  const Points points = generate_wide_points(test::generate_seed());
  const QuantizedVectors::Precision precision = generate_precision();
  test::for_each_vector_target([&] {
    const QuantizedVectors quantized(points, precision);
    const Buffer<uint32_t> rows = make_index_range(points.size());
    size_t violation_count = 0;
    for_each_distance_row(
        quantized, rows, {}, QuantizedVectors(points), [&](size_t i, auto columns, auto distances) {
          for (const uint32_t c : columns) {
            double squared_distance = 0;
            for (size_t j = 0; j < points.dims(); ++j)
              squared_distance += std::pow((points[i][j] - points[c][j]) * quantized.get_scale_factor(), 2);
            const double exact = std::sqrt(squared_distance);
            const double computed = std::sqrt(std::max(0.0F, distances[c]));
            if (exact > quantized.add_max_error(i, computed) || computed > quantized.add_max_error(i, exact))
              ++violation_count;
          }
        });
    RC_ASSERT(violation_count == 0U);
  });
}

RC_GTEST_PROP(WideKMeans, LabelsEqualThoseOfTheCenterIndex, ()) {
  const uint64_t seed = test::generate_seed();
  const Points points = generate_wide_points(seed);
  SplitMix64 random(seed);
  // Repeated centers make ties.
  Matrix centers(0, points.dims());
  for (size_t c = random.next_below(100); c < 100; ++c)
    centers.add_row(points[random.next_below(points.size())]);
  const CenterIndex index(centers, points.space);
  Buffer<uint32_t> guesses;
  for (size_t i = 0; i < points.size(); ++i)
    guesses.push_back(i % 8 == 0 ? random.next_below(centers.row_count())
                                 : index.find_nearest(points[i]).index);

  const Buffer<int32_t> labels =
      find_nearest_centers(points, QuantizedVectors(points, generate_precision()), centers, guesses).labels;
  // Squared distances of this size underflow, so CenterIndex sees only ties. The search rejects such input.
  RC_PRE(compute_squared_distance(points[0], points[1], points.dims()) > 1e-280);
  for (size_t i = 0; i < points.size(); ++i) RC_ASSERT(labels[i] == index.find_nearest(points[i]).index);
}

RC_GTEST_PROP(QuantizedCenterIndex, LabelsEqualThoseOfTheCenterIndex, ()) {
  const uint64_t seed = test::generate_seed();
  const Points points = generate_wide_points(seed);
  RC_PRE(compute_squared_distance(points[0], points[1], points.dims()) > 1e-280);
  SplitMix64 random(seed);
  Matrix centers(0, points.dims());
  for (size_t c = random.next_below(100); c < 100; ++c)
    centers.add_row(points[random.next_below(points.size())]);
  // Unlike training points, queries can lie any distance from the centers.
  Matrix queries = points.coords;
  for (size_t i = 0; i < 40; ++i) queries[i][0] *= std::pow(10.0, static_cast<double>(i));
  const CenterIndex index(centers, points.space);
  std::vector<int32_t> labels(points.size() - 3);
  QuantizedCenterIndex(centers, index).find_nearest(queries, {3, points.size()}, labels.data());
  for (size_t i = 3; i < points.size(); ++i) RC_ASSERT(labels[i - 3] == index.find_nearest(queries[i]).index);
}

TEST(WideKMeans, RefinementIsNearLloydAndRejectsAnUnusedCenter) {
  const Points points = test::make_points(test::make_blobs(3000, 40, 100, 5));
  Matrix start = points.select_subset(make_index_range(30)).coords;
  const double expected = run_lloyd(*create_backend(points)->create_partition(start), {100}).objective;
  EXPECT_LT(refine_wide_centers(points, start).value().objective, 1.01 * expected);
  start[7][0] = 1e90;
  EXPECT_FALSE(refine_wide_centers(points, start));
}

std::optional<FitResult> run_search(const Points& points, size_t k, size_t thread_count = 2) {
  const ExecutionContext context(thread_count);
  SplitMix64 random(1);
  return run_wide_kmeans(points, k, random);
}

double compute_breathing_objective(const Points& points, size_t k) {
  SplitMix64 random(1);
  const auto backend = create_backend(points);
  return run_lloyd(*backend->create_partition(run_breathing_kmeans(*backend, k, random)), {100}).objective;
}

TEST(WideKMeans, SeparatesAllClustersOfASampledInput) {
  // Coordinates have unit variance within a cluster, and two merged clusters would add 15% to the objective.
  const Points points = test::make_points(test::make_blobs(20'000, 32, 60, 3));
  EXPECT_NEAR(run_search(points, 60).value().objective / (20'000 * 32), 1, 0.01);
}

TEST(WideKMeans, IsNearBreathingKMeansWithWeightsAndOnTheSphere) {
  for (const Metric metric : {Metric::euclidean, Metric::cosine}) {
    Points points = test::make_points(test::make_blobs(1500, 40, 200, 5));
    points.space.metric = metric;
    for (size_t i = 0; i < points.size(); ++i) {
      points.weights[i] = static_cast<double>(1 + i % 7);
      if (metric == Metric::cosine) normalize_vector(points.coords[i], points.dims());
    }
    const FitResult fit = run_search(points, 50).value();
    // Over ten seeds, the excess on this small input is up to 1.7%, and on the sphere up to 4.3%.
    EXPECT_LT(fit.objective,
              (metric == Metric::cosine ? 1.05 : 1.02) * compute_breathing_objective(points, 50));

    double objective = 0;
    for (size_t i = 0; i < points.size(); ++i) {
      ASSERT_EQ(fit.labels[i], fit.state->predict_label(points[i]));
      objective += points.weights[i] * compute_squared_distance(points[i], fit.centers[fit.labels[i]], 40);
    }
    EXPECT_NEAR(fit.objective, objective, 1e-9 * objective);
  }
}

TEST(WideKMeans, DoesNotDependOnTheThreadCount) {
  const Points points = test::make_points(test::make_blobs(4000, 64, 30, 7));
  EXPECT_TRUE(std::ranges::equal(run_search(points, 100, 1).value().centers.get_values(),
                                 run_search(points, 100, 3).value().centers.get_values()));
}

TEST(WideKMeans, RejectsClustersThatItCannotResolve) {
  Matrix rows = test::make_blobs(2000, 32, 10, 9);
  rows[0][0] += 1e6;
  EXPECT_TRUE(run_search(test::make_points(rows), 11));
  for (size_t i = 0; i < rows.row_count(); i += 2) rows[i][1] += 1e6;
  EXPECT_FALSE(run_search(test::make_points(rows), 21));
}

// The relative gain of a cycle is not representable for a subnormal objective.
TEST(BreathingKMeans, EndsWithASubnormalObjective) {
  Matrix rows = test::make_blobs(12, 1, 1, 1);
  for (double& value : rows.get_values()) value *= 1e-161;
  EXPECT_LT(compute_breathing_objective(test::make_points(rows), 3), std::numeric_limits<double>::min());
}

}  // namespace
}  // namespace pgc::kmeans
