#include "support.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "runtime/execution_context.h"
#include "runtime/simd.h"

// This must follow the choice of targets.
#include <hwy/targets.h>

namespace pgc::test {

double sample_normal(SplitMix64& random) {
  const double radius = std::sqrt(-2 * std::log1p(-random.next_uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.next_uniform());
}

Matrix make_blobs(size_t rows, size_t dims, size_t clusters, uint64_t seed, double step) {
  SplitMix64 random(seed);
  Matrix centers(clusters, dims);
  for (double& value : centers.get_values()) value = 3 * sample_normal(random);
  Matrix points(rows, dims);
  for (size_t i = 0; i < rows; ++i) {
    const double* center = centers[random.next_below(clusters)];
    for (size_t j = 0; j < dims; ++j) {
      const double value = center[j] + sample_normal(random);
      points[i][j] = step > 0 ? std::round(value / step) * step : value;
    }
  }
  return points;
}

Matrix make_matrix(const std::vector<std::vector<double>>& rows) {
  Matrix matrix(0, rows.at(0).size());
  for (const auto& row : rows) matrix.add_row(row.data());
  return matrix;
}

std::vector<size_t> make_permutation(size_t count, uint64_t seed) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  SplitMix64 random(seed);
  for (size_t i = count; i > 1; --i) std::swap(order[i - 1], order[random.next_below(i)]);
  return order;
}

Matrix permute_rows(const Matrix& rows, const std::vector<size_t>& order) {
  Matrix result(0, rows.column_count());
  for (const size_t row : order) result.add_row(rows[row]);
  return result;
}

Points make_points(const Matrix& rows) { return {rows, Buffer<double>(rows.row_count(), 1.0)}; }

FeatureTable make_table(const Matrix& rows, const std::vector<double>& weights) {
  std::vector<Column> columns;
  for (size_t j = 0; j < rows.column_count(); ++j) columns.push_back({.name = concat("x", j + 1)});
  FeatureTable table(std::move(columns), true, !weights.empty());
  for (size_t i = 0; i < rows.row_count(); ++i) {
    table.add_row(weights.empty() ? 1 : weights[i]);
    std::ranges::copy(rows.get_row(i), table.get_last_row());
  }
  return table;
}

std::shared_ptr<const MethodSpec> parse_method_spec(std::string_view options) {
  return std::make_shared<const MethodSpec>(Json::parse(options).get_view());
}

PipelineResult run_clustering(const FeatureTable& table, std::string_view options, size_t threads) {
  const ExecutionContext context(threads);
  NoticeCollector notices;
  return fit_predict(table, parse_method_spec(options), OutputLevel::memberships, notices);
}

std::vector<int32_t> get_cluster_numbers(const Assignments& assignments) {
  std::vector<int32_t> clusters;
  for (size_t row = 0; row < assignments.row_count(); ++row) clusters.push_back(assignments[row].cluster);
  return clusters;
}

std::string serialize_model(const Model& model) {
  const Buffer<char> text = model.save().serialize();
  return {text.data(), text.size()};
}

void for_each_vector_target(const std::function<void()>& body) {
  // A property that fails throws.
  struct RestoreAll {
    ~RestoreAll() { hwy::SetSupportedTargetsForTest(0); }
  } restore;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
}

}  // namespace pgc::test
