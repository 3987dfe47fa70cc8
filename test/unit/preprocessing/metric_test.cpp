// Every metric, from rows through the encoding to a distance, against its textbook formula.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "preprocessing/empirical_distribution.h"
#include "support.h"

namespace pgc {
namespace {

using Row = std::span<const double>;
using Formula = std::function<double(Row, Row)>;

void check_metric(const Matrix& rows, std::string_view options, const Formula& formula) {
  const FeatureTable table = test::make_table(rows);
  const auto spec = test::parse_method_spec(concat(R"({"method": "kmedoids", "k": 1, )", options, "}"));
  const PreprocessingOptions& preprocessing = spec->get_preprocessing_options();
  const Dataset dataset = preprocess_table(
      table, TableStatistics(table, preprocessing.missing, preprocessing.metric), preprocessing, true);
  Buffer<double> encoded(dataset.encoding.dims());
  test::for_each_vector_target([&] {
    for (size_t i = 1; i < rows.row_count(); ++i) {
      dataset.encoding.encode(rows[i], encoded.data());
      const double* before = dataset.input.get_dense()[dataset.row_to_point[i - 1]];
      const double expected = formula(rows.get_row(i - 1), rows.get_row(i));
      RC_ASSERT(std::abs(dataset.input.get_dense().space.compute_distance(before, encoded.data()) -
                         expected) <= 1e-8 * (1 + expected));
    }
  });
}

double sum_terms(Row a, const std::function<double(size_t)>& term) {
  double sum = 0;
  for (size_t j = 0; j < a.size(); ++j) sum += term(j);
  return sum;
}

Matrix generate_rows(size_t min_dims, double step = 0) {
  return test::make_blobs(20, *rc::gen::inRange<size_t>(min_dims, 20), 3, *rc::gen::arbitrary<uint64_t>(),
                          step);
}

RC_GTEST_PROP(Metric, MinkowskiFamily, ()) {
  const double p = *rc::gen::element(1.0, 1.5, 2.0, 3.0);
  const Matrix rows = generate_rows(1);
  const Formula minkowski = [&](Row a, Row b) {
    return std::pow(sum_terms(a, [&](size_t j) { return std::pow(std::abs(a[j] - b[j]), p); }), 1 / p);
  };
  check_metric(rows, concat(R"("scale": "none", "metric": "minkowski", "p": )", p), minkowski);
  if (p == 1) check_metric(rows, R"("scale": "none", "metric": "manhattan")", minkowski);
  if (p == 2) check_metric(rows, R"("scale": "none")", minkowski);
  check_metric(rows, R"("scale": "none", "metric": "chebyshev")", [](Row a, Row b) {
    double maximum = 0;
    for (size_t j = 0; j < a.size(); ++j) maximum = std::max(maximum, std::abs(a[j] - b[j]));
    return maximum;
  });
}

RC_GTEST_PROP(Metric, CosineAndCorrelation, (bool centered)) {
  check_metric(
      generate_rows(2), centered ? R"("metric": "correlation")" : R"("metric": "cosine")", [&](Row a, Row b) {
        const auto dot = [&](Row x, Row y) {
          const auto compute_offset = [&](Row z) {
            return centered ? std::accumulate(z.begin(), z.end(), 0.0) / static_cast<double>(z.size()) : 0;
          };
          return sum_terms(x,
                           [&](size_t j) { return (x[j] - compute_offset(x)) * (y[j] - compute_offset(y)); });
        };
        return 1 - dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
      });
}

RC_GTEST_PROP(Metric, HammingAndJaccard, ()) {
  Matrix rows = generate_rows(1, 3);
  const auto count_differences = [](Row a, Row b) {
    return sum_terms(a, [&](size_t j) { return a[j] != b[j]; });
  };
  check_metric(rows, R"("metric": "hamming")",
               [&](Row a, Row b) { return count_differences(a, b) / static_cast<double>(a.size()); });
  for (double& value : rows.get_values()) value = value > 0 ? 1 : 0;
  check_metric(rows, R"("metric": "jaccard")", [&](Row a, Row b) {
    return count_differences(a, b) / std::max(1.0, sum_terms(a, [&](size_t j) { return a[j] + b[j] > 0; }));
  });
}

RC_GTEST_PROP(Metric, GowerWithACategoryAndWeights, ()) {
  const Matrix rows = generate_rows(2, 1);
  check_metric(rows, R"("metric": "gower", "categorical": ["x1"], "feature_weights": {"x2": 3})",
               [&](Row a, Row b) {
                 const auto term = [&](size_t j) -> double {
                   double minimum = a[j];
                   double maximum = a[j];
                   for (size_t i = 0; i < rows.row_count(); ++i)
                     std::tie(minimum, maximum) =
                         std::pair(std::min(minimum, rows[i][j]), std::max(maximum, rows[i][j]));
                   return j == 0 || maximum == minimum
                              ? a[j] != b[j]
                              : (j == 1 ? 3 : 1) * std::abs(a[j] - b[j]) / (maximum - minimum);
                 };
                 return sum_terms(a, term) / static_cast<double>(a.size() + 2);
               });
}

RC_GTEST_PROP(Metric, MahalanobisInTwoDimensions, (uint64_t seed)) {
  const Matrix rows = test::make_blobs(30, 2, 2, seed);
  const auto mean = [&](const auto& of) {
    double sum = 0;
    for (size_t i = 0; i < 30; ++i) sum += of(rows[i]);
    return sum / 30;
  };
  const auto covariance = [&](size_t j, size_t l) {
    return mean([&](const double* r) { return r[j] * r[l]; }) -
           mean([&](const double* r) { return r[j]; }) * mean([&](const double* r) { return r[l]; });
  };
  const auto make_formula = [](double xx, double xy, double yy) -> Formula {
    return [=](Row a, Row b) {
      const double x = a[0] - b[0];
      const double y = a[1] - b[1];
      return std::sqrt((yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy));
    };
  };
  check_metric(rows, R"("metric": "mahalanobis")",
               make_formula(covariance(0, 0), covariance(0, 1), covariance(1, 1)));
  check_metric(rows, R"("metric": "mahalanobis", "covariance": [[4, 1], [1, 2]])", make_formula(4, 1, 2));
}

RC_GTEST_PROP(Metric, HaversineAllOverTheGlobe, (uint64_t seed)) {
  Matrix rows = test::make_matrix({{90, 0}, {90, 77}, {10, 179.9}, {10, -179.9}, {-5, 180}, {-5, -180}});
  SplitMix64 random(seed);
  for (int i = 0; i < 10; ++i)
    rows.add_row(std::array{180 * random.next_uniform() - 90, 360 * random.next_uniform() - 180}.data());
  check_metric(rows, R"("metric": "haversine")", [](Row a, Row b) {
    const auto radians = [](double degrees) { return degrees * std::numbers::pi / 180; };
    const auto half = [&](double degrees) { return std::pow(std::sin(radians(degrees) / 2), 2); };
    return 2 * 6371008.8 *
           std::asin(std::sqrt(half(a[0] - b[0]) +
                               std::cos(radians(a[0])) * std::cos(radians(b[0])) * half(a[1] - b[1])));
  });
}

RC_GTEST_PROP(EmpiricalDistribution, WeightsActAsRepeatsInQuantiles, (uint64_t seed)) {
  Points points = test::make_points(test::make_blobs(9, 1, 2, seed));
  std::vector<double> repeated;
  for (size_t i = 0; i < points.size(); ++i) {
    points.weights[i] = static_cast<double>(1 + mix64(seed + i) % 4);
    repeated.insert(repeated.end(), static_cast<size_t>(points.weights[i]), points[i][0]);
  }
  std::ranges::sort(repeated);
  const double probability = *rc::gen::inRange(0, 100) / 100.0;
  const double position = probability * static_cast<double>(repeated.size() - 1);
  const auto below = static_cast<size_t>(position);
  const double expected = std::lerp(repeated[below], repeated[below + 1], position - std::floor(position));
  RC_ASSERT(std::abs(EmpiricalDistribution(points, 0).compute_quantile(probability) - expected) < 1e-12);
}

}  // namespace
}  // namespace pgc
