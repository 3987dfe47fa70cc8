// The same rows give the same model, however they arrive.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "support.h"

namespace pgc {
namespace {

std::string generate_method() {
  const std::string method = *rc::gen::element<std::string>(
      R"("kmeans")", R"("kmeans", "init": "random", "restarts": 2)", R"("kmeans", "algorithm": "hartigan")",
      R"("kmeans", "metric": "manhattan")", R"("kmeans", "categorical": ["x1"])",
      R"("kmeans", "scale": "robust")", R"("kmeans", "transform": {"x1": "rank", "x2": "log"})",
      R"("kmeans", "metric": "mahalanobis")", R"("kmedoids")",
      R"("kmedoids", "metric": "chebyshev", "categorical": ["x2"])");
  return concat(R"({"method": )", method, R"(, "k": )", *rc::gen::inRange(1, 9), "}");
}

Matrix generate_rows(uint64_t seed) {
  return test::make_blobs(*rc::gen::inRange<size_t>(1, 300), *rc::gen::inRange<size_t>(2, 6), 4, seed,
                          *rc::gen::element(0.001, 1.0));
}

void check_order_and_threads(const Matrix& rows, const std::string& method, uint64_t seed) {
  std::vector<double> weights;
  for (size_t i = 0; i < rows.row_count(); ++i)
    weights.push_back(0.1 * static_cast<double>(1 + mix64(i) % 7));
  const std::vector<size_t> order = test::make_permutation(rows.row_count(), seed);
  std::vector<double> moved_weights;
  for (const size_t row : order) moved_weights.push_back(weights[row]);

  const PipelineResult first = test::run_clustering(test::make_table(rows, weights), method, 1);
  const PipelineResult second =
      test::run_clustering(test::make_table(test::permute_rows(rows, order), moved_weights), method, 4);
  RC_ASSERT(test::serialize_model(first.model.value()) == test::serialize_model(second.model.value()));
  size_t mismatch_count = 0;
  for (size_t i = 0; i < order.size(); ++i)
    mismatch_count += second.assignments[i].cluster != first.assignments[order[i]].cluster ? 1 : 0;
  RC_ASSERT(mismatch_count == size_t{0});
}

RC_GTEST_PROP(Determinism, IsIndependentOfRowOrderAndThreads, (uint64_t seed)) {
  check_order_and_threads(generate_rows(seed), generate_method(), seed);
}

TEST(Determinism, HoldsForSampledAndParallelFits) {
  EXPECT_NO_THROW(check_order_and_threads(test::make_blobs(300'000, 3, 10, 1, 0.05),
                                          R"({"method": "kmeans", "k": 12})", 1));
  EXPECT_NO_THROW(check_order_and_threads(test::make_blobs(60'000, 3, 5, 2, 0.05),
                                          R"({"method": "kmeans", "k": 5, "metric": "manhattan"})", 2));
  EXPECT_NO_THROW(
      check_order_and_threads(test::make_blobs(25'000, 2, 5, 3), R"({"method": "kmedoids", "k": 3})", 3));
}

RC_GTEST_PROP(Determinism, WideRowsThatAreOrderedInPlace, (uint64_t seed)) {
  const Matrix distinct = test::make_blobs(*rc::gen::inRange<size_t>(2, 30), 256, 3, seed);
  std::vector<size_t> repeats = test::make_permutation(distinct.row_count() + seed % 20, seed);
  for (size_t& row : repeats) row %= distinct.row_count();
  FeatureTable table = test::make_table(test::permute_rows(distinct, repeats));
  const char* method = R"({"method": "kmeans", "k": 2})";
  const PipelineResult copied = test::run_clustering(table, method);
  NoticeCollector notices;
  const PipelineResult in_place =
      fit_predict(std::move(table), test::parse_method_spec(method), OutputLevel::cluster, notices);
  RC_ASSERT(test::serialize_model(in_place.model.value()) == test::serialize_model(copied.model.value()));
  RC_ASSERT(test::get_cluster_numbers(in_place.assignments) == test::get_cluster_numbers(copied.assignments));
}

RC_GTEST_PROP(Determinism, WeightEqualsRepeatedRows, (uint64_t seed)) {
  const Matrix rows = generate_rows(seed);
  const std::string method = generate_method();
  std::vector<double> weights;
  std::vector<size_t> repeats;
  for (size_t i = 0; i < rows.row_count(); ++i) {
    weights.push_back(static_cast<double>((i + 1) % 4));
    repeats.insert(repeats.end(), (i + 1) % 4, i);
  }
  const PipelineResult weighted = test::run_clustering(test::make_table(rows, weights), method);
  const PipelineResult repeated =
      test::run_clustering(test::make_table(test::permute_rows(rows, repeats)), method);
  RC_ASSERT(weighted.model.value().get_summary().objective == repeated.model.value().get_summary().objective);
  for (size_t i = 0; i < repeats.size(); ++i)
    RC_ASSERT(repeated.assignments[i].cluster == weighted.assignments[repeats[i]].cluster);
}

RC_GTEST_PROP(Determinism, AConstantColumnAndACommonOffsetChangeNothing, (uint64_t seed)) {
  const Matrix rows = test::make_blobs(200, 3, 4, seed, 0.25);
  Matrix changed(rows.row_count(), 4, 7.5);
  for (size_t i = 0; i < rows.row_count(); ++i)
    std::ranges::transform(rows.get_row(i), changed[i] + 1, [](double x) { return x + 0x1p40; });
  const char* method = R"({"method": "kmeans", "k": 4, "scale": "none"})";
  RC_ASSERT(test::get_cluster_numbers(test::run_clustering(test::make_table(rows), method).assignments) ==
            test::get_cluster_numbers(test::run_clustering(test::make_table(changed), method).assignments));
}

RC_GTEST_PROP(Model, RoundTripsAndPredictsWhatWasFitted, (uint64_t seed)) {
  const FeatureTable table = test::make_table(generate_rows(seed));
  const PipelineResult fitted = test::run_clustering(table, generate_method());
  const std::string text = test::serialize_model(fitted.model.value());
  const Model loaded = Model::load(Json::parse(text).get_view());
  RC_ASSERT(test::serialize_model(loaded) == text);
  NoticeCollector notices;
  const Assignments scored = score_table(loaded, table, OutputLevel::memberships, notices);
  for (size_t i = 0; i < table.row_count(); ++i) {
    RC_ASSERT(scored[i].cluster == fitted.assignments[i].cluster);
    RC_ASSERT(scored[i].distance == fitted.assignments[i].distance);
  }
}

}  // namespace
}  // namespace pgc
