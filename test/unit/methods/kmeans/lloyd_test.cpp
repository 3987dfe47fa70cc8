// The tuned steps against reference implementations written from the definitions.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "methods/kmeans/hamerly_partition.h"
#include "methods/kmeans/hartigan.h"
#include "methods/kmeans/initialization.h"
#include "support.h"

namespace pgc::kmeans {
namespace {

double compute_reference_squared_distance(const double* a, const double* b, size_t dims) {
  double sum = 0;
  for (size_t j = 0; j < dims; ++j) sum += (a[j] - b[j]) * (a[j] - b[j]);
  return sum;
}

std::vector<int32_t> compute_reference_labels(const Points& points, const Matrix& centers) {
  std::vector<int32_t> labels;
  for (size_t i = 0; i < points.size(); ++i) {
    std::vector<double> squared;
    for (size_t c = 0; c < centers.row_count(); ++c)
      squared.push_back(compute_reference_squared_distance(points[i], centers[c], points.dims()));
    labels.push_back(static_cast<int32_t>(std::ranges::min_element(squared) - squared.begin()));
  }
  return labels;
}

// False if a cluster runs empty.
bool run_reference_step(const Points& points, Matrix& centers) {
  const std::vector<int32_t> labels = compute_reference_labels(points, centers);
  std::vector<double> weights(centers.row_count());
  for (size_t i = 0; i < points.size(); ++i) weights[labels[i]] += points.weights[i];
  std::ranges::fill(centers.get_values(), 0.0);
  for (size_t i = 0; i < points.size(); ++i) {
    for (size_t j = 0; j < points.dims(); ++j)
      centers[labels[i]][j] += points[i][j] * points.weights[i] / weights[labels[i]];
  }
  return std::ranges::count(weights, 0.0) == 0;
}

Points make_weighted_blobs(size_t rows, size_t dims, uint64_t seed, double step = 0) {
  Points points = test::make_points(test::make_blobs(rows, dims, 6, seed, step));
  for (size_t i = 0; i < rows; ++i) points.weights[i] = static_cast<double>(1 + mix64(seed + i) % 3);
  return points;
}

template <class T>
T generate_in_range(T begin, T end) {
  return *rc::gen::resize(100, rc::gen::inRange(begin, end));
}

RC_GTEST_PROP(Lloyd, EachVectorTargetMatchesReference, (uint64_t seed)) {
  const Points points =
      make_weighted_blobs(generate_in_range<size_t>(50, 1600), generate_in_range<size_t>(1, 20), seed);
  SplitMix64 random(seed);
  const Matrix start = sample_random_centers(points, generate_in_range<size_t>(1, 24), random);
  Matrix expected = start;
  for (int step = 0; step < 6; ++step) RC_PRE(run_reference_step(points, expected));
  const std::vector<int32_t> labels = compute_reference_labels(points, expected);

  test::for_each_vector_target([&] {
    const auto prepared = create_backend(points);
    const auto partition = prepared->create_partition(start);
    run_lloyd(*partition, {.max_iterations = 6});
    RC_ASSERT(compute_reference_squared_distance(partition->get_centers()[0], expected[0],
                                                 expected.get_values().size()) < 1e-20);
    RC_ASSERT(std::ranges::equal(partition->release_labels(), labels));
  });
}

// Ties, far outliers, and centers that jump, appear and go: all that could defeat a bound.
RC_GTEST_PROP(Partition, LabelsAreAlwaysExact, (uint64_t seed)) {
  Points points =
      make_weighted_blobs(1100, generate_in_range<size_t>(1, 12), seed, *rc::gen::element(0.0, 1.0));
  // Categories with few and with many levels, some of them unseen, and perhaps no number beside them.
  for (size_t count = seed % 4; count > 0 && points.space.numeric_dims > 0; --count) {
    const auto levels = *rc::gen::element<uint32_t>(2, 7, 60);
    points.space.categories.push_back({levels, *rc::gen::element(1e-3, 1.0, 50.0)});
    --points.space.numeric_dims;
  }
  for (size_t i = 0; i < points.size(); ++i) {
    for (size_t c = 0; c < points.space.categories.size(); ++c) {
      const uint64_t level = mix64(seed + 4 * i + c) % (points.space.categories[c].level_count + 1);
      points.coords[i][points.space.numeric_dims + c] = static_cast<double>(level) - 1;
    }
  }
  if (points.space.numeric_dims > 0) points.coords[7][0] = *rc::gen::element(0.0, 1e7, 1e40);
  SplitMix64 random(seed);
  Matrix centers = sample_random_centers(points, 30, random);
  const auto prepared = create_backend(points);
  const auto partition = prepared->create_partition(centers);
  for (int step = 0; step < 12; ++step) {
    if (step % 3 == 0) centers = partition->compute_optimal_centers();
    if (step % 4 == 1) add_center_from_point(points.space, points[random.next_below(points.size())], centers);
    if (step % 5 == 2) centers.resize_rows(centers.row_count() - 2);
    centers[random.next_below(centers.row_count())][0] += *rc::gen::element(0.0, 1e-9, 0.5, 1e30);
    partition->move_centers(centers);
    const CenterIndex exact(centers, points.space);
    size_t mismatch_count = 0;
    for (size_t i = 0; i < points.size(); ++i)
      mismatch_count += partition->get_label(i) != exact.find_nearest(points[i]).index ? 1 : 0;
    RC_ASSERT(mismatch_count == size_t{0});
  }
}

TEST(Partition, BoundsPruneDistanceComputations) {
  const Points points = test::make_points(test::make_blobs(20'000, 32, 100, 5));
  const FloatPoints prefilter(points);
  SplitMix64 random(5);
  HamerlyPartition partition(prefilter, sample_random_centers(points, 100, random));
  const LloydResult outcome = run_lloyd(partition, {.max_iterations = 100});
  EXPECT_GT(outcome.iteration_count, 15);
  EXPECT_LT(partition.get_distance_count(), outcome.iteration_count * points.size() * 100 / 2);
}

TEST(Lloyd, RemovedOutlierLeavesNoRoundingError) {
  const Points points = test::make_points(test::make_matrix({{0.1}, {0.2}, {0.6}, {2e17}, {3e17}}));
  const auto prepared = create_backend(points);
  const auto partition = prepared->create_partition(test::make_matrix({{1.5e17}, {3.2e17}}));
  run_lloyd(*partition, {.max_iterations = 10});
  EXPECT_NEAR(partition->get_centers()[0][0], 0.3, 1e-15);
}

RC_GTEST_PROP(Hartigan, NoImprovingTransferRemains, (uint64_t seed)) {
  const Points points =
      make_weighted_blobs(generate_in_range<size_t>(20, 300), generate_in_range<size_t>(1, 12), seed);
  SplitMix64 random(seed);
  const auto prepared = create_backend(points);
  const auto partition =
      prepared->create_partition(sample_random_centers(points, generate_in_range<size_t>(2, 10), random));
  RC_ASSERT(run_hartigan(*partition, {.max_iterations = 1000}).converged);
  for (size_t i = 0; i < points.size(); ++i) {
    const auto change = [&](size_t c, double sign) {
      const double size = partition->get_sums().get_weight(c);
      return size / (size + sign * points.weights[i]) *
             compute_reference_squared_distance(points[i], partition->get_centers()[c], points.dims());
    };
    const size_t own = partition->get_label(i);
    for (size_t c = 0;
         c < partition->get_centers().row_count() && partition->get_sums().get_point_count(own) > 1; ++c) {
      if (c != own) RC_ASSERT(change(c, 1) >= change(own, -1) * (1 - 1e-9));
    }
  }
}

RC_GTEST_PROP(Lloyd, CategoriesActAsTheirOneHotColumns, (uint64_t seed)) {
  Points mixed = make_weighted_blobs(300, 3, seed);
  mixed.space.numeric_dims = 2;
  mixed.space.categories.push_back({4, 3.0});
  for (size_t i = 0; i < mixed.size(); ++i) mixed.coords[i][2] = static_cast<double>(mix64(i) % 4);
  Points one_hot(Matrix(mixed.size(), 6, 0.0), mixed.weights);
  for (size_t i = 0; i < mixed.size(); ++i) {
    std::copy_n(mixed[i], 2, one_hot.coords[i]);
    one_hot.coords[i][2 + static_cast<size_t>(mixed[i][2])] = 3 / std::sqrt(2.0);
  }
  SplitMix64 random(seed);
  Matrix expected = sample_random_centers(one_hot, 4, random);
  const auto prepared = create_backend(mixed);
  const auto partition = prepared->create_partition(expected);
  run_lloyd(*partition, {.max_iterations = 5});
  for (int step = 0; step < 5; ++step) RC_PRE(run_reference_step(one_hot, expected));
  RC_ASSERT(std::ranges::equal(partition->release_labels(), compute_reference_labels(one_hot, expected)));
}

RC_GTEST_PROP(Lloyd, ManhattanCentersAreWeightedMedians, (uint64_t seed)) {
  Points points = make_weighted_blobs(200, 3, seed, 0.5);
  points.space.metric = Metric::manhattan;
  SplitMix64 random(seed);
  const auto prepared = create_backend(points);
  const auto partition = prepared->create_partition(KMeansPlusPlus(*prepared, 4).select_centers(4, random));
  RC_ASSERT(run_lloyd(*partition, {.max_iterations = 200}).converged);
  for (size_t cell = 0; cell < 12; ++cell) {
    std::vector<double> values;
    for (size_t i = 0; i < points.size(); ++i) {
      if (partition->get_label(i) == static_cast<int32_t>(cell / 3))
        values.insert(values.end(), static_cast<size_t>(points.weights[i]), points[i][cell % 3]);
    }
    std::ranges::sort(values);
    RC_ASSERT(partition->get_centers().get_values()[cell] ==
              (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2);
  }
}

}  // namespace
}  // namespace pgc::kmeans
