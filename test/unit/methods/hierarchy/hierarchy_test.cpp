#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <set>

#include "methods/hierarchy/agglomerative/linkage.h"
#include "methods/hierarchy/reference.h"
#include "pipeline/recut.h"
#include "runtime/execution_context.h"

namespace pgc::hierarchy {
namespace {

using test::make_blobs;

std::string make_agglomerative_options(std::string_view linkage,
                                       std::string_view extra_options = R"("scale": "none")") {
  return concat(R"("method": "agglomerative", "linkage": ")", linkage, "\", ", extra_options);
}

std::vector<std::string> list_methods() {
  std::vector<std::string> methods{R"("method": "divisive")",
                                   R"("method": "divisive", "strategy": "bisecting")"};
  for (const std::string_view linkage : kLinkageNames) methods.push_back(make_agglomerative_options(linkage));
  return methods;
}

struct MetricCase {
  std::string options;
  bool supports_centroids = false;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a failure would only end the test program.
const std::vector<MetricCase> kMetrics{
    {R"("metric": "euclidean")", true},
    {R"("metric": "euclidean", "categorical": ["x1"])", true},
    {R"("metric": "mahalanobis")", true},
    {R"("metric": "manhattan", "categorical": ["x2"])"},
    {R"("metric": "chebyshev")"},
    {R"("metric": "minkowski", "p": 2.5)"},
    {R"("metric": "cosine")"},
    {R"("metric": "correlation")"},
    {R"("metric": "hamming")"},
    {R"("metric": "jaccard")"},
    {R"("metric": "gower", "categorical": ["x1"])"},
    {R"("metric": "haversine")"},
};

Matrix make_rows_for_metric(const MetricCase& metric, size_t count, uint64_t seed, double step) {
  const auto is = [&](std::string_view word) { return metric.options.find(word) != std::string::npos; };
  Matrix rows = make_blobs(count, is("haversine") ? 2 : is("jaccard") ? 9 : 3, 3, seed, step);
  for (size_t i = 0; i < count; ++i) {
    // Every row gets a direction.
    if (is("cosine") || is("correlation")) rows[i][0] += 0.1;
    if (is("jaccard"))
      std::ranges::transform(rows.get_row(i), rows[i], [](double x) { return x > 0 ? 1 : 0; });
  }
  return rows;
}

// Forces the code paths for large inputs: rounds of mutual neighbors, and a row cache that must evict.
class ScopedMemoryLimit {
 public:
  explicit ScopedMemoryLimit(size_t bytes) { budget::set_statement_limit(bytes); }
  ScopedMemoryLimit(const ScopedMemoryLimit&) = delete;
  ScopedMemoryLimit& operator=(const ScopedMemoryLimit&) = delete;
  ~ScopedMemoryLimit() { budget::set_statement_limit(previous_limit_); }

 private:
  size_t previous_limit_ = budget::get_statement_limit();
};

// Genie, the last linkage, follows no recurrence.
constexpr auto kRecurrenceLinkageNames = std::span(kLinkageNames).first<kLinkageNames.size() - 1>();

RC_GTEST_PROP(Agglomerative, FollowsTheRecurrenceUnderEveryMetric, (uint64_t seed)) {
  const size_t count = *rc::gen::inRange<size_t>(4, 70);
  const double step = *rc::gen::element(0.0, 1.0, 3.0);
  const MetricCase& metric = kMetrics[seed % kMetrics.size()];
  const Matrix rows = make_rows_for_metric(metric, count, seed, step);
  for (size_t l = 0; l < kRecurrenceLinkageNames.size(); ++l) {
    if (is_centroid_linkage(static_cast<Linkage>(l)) && !metric.supports_centroids) continue;
    const std::string options = make_agglomerative_options(kLinkageNames[l], metric.options);
    RC_LOG() << options << "\n";
    RC_ASSERT(find_merge_error(build_test_tree(rows, options), kLinkageNames[l]) == "");
    RC_ASSERT(find_merge_error(build_test_tree(rows, options, true), kLinkageNames[l]) == "");
  }
}

RC_GTEST_PROP(Agglomerative, FlexibleCountsEveryEqualRow, (uint64_t seed)) {
  const double beta = *rc::gen::element(-1.0, -0.5, 0.0, 0.5);
  const BuiltTree built_tree = build_test_tree(
      make_blobs(40, 2, 2, seed, 2), make_agglomerative_options("flexible", concat("\"beta\": ", beta)));
  RC_ASSERT(find_merge_error(built_tree, "flexible", beta) == "");
}

TEST(Agglomerative, IsCorrectOnEveryInstructionSet) {
  test::for_each_vector_target([] {
    for (const std::string_view linkage : kRecurrenceLinkageNames)
      EXPECT_EQ(find_merge_error(
                    build_test_tree(make_blobs(300, 5, 3, 1), make_agglomerative_options(linkage)), linkage),
                "")
          << linkage;
    const BuiltTree on_globe = build_test_tree(
        make_blobs(40, 2, 3, 1), make_agglomerative_options("average", R"("metric": "haversine")"));
    EXPECT_EQ(find_merge_error(on_globe, "average"), "");
    EXPECT_EQ(find_split_error(build_test_tree(make_blobs(60, 5, 3, 1), R"("method": "divisive")")), "");
  });
}

TEST(Agglomerative, IsCorrectWithRowEviction) {
  const ScopedMemoryLimit budget(size_t{700} << 10);
  // Among so many levels no linkage searches centroids.
  Matrix rows = make_blobs(400, 8, 4, 2);
  for (size_t i = 0; i < rows.row_count(); ++i) {
    for (double& value : rows.get_row(i).subspan(2)) value = std::round(100 * value);
  }
  const std::string options = R"("scale": "none", "categorical": ["x3", "x4", "x5", "x6", "x7", "x8"])";
  for (const std::string_view linkage : {"complete", "average", "weighted", "ward", "centroid", "median"}) {
    const BuiltTree built_tree = build_test_tree(rows, make_agglomerative_options(linkage, options));
    EXPECT_EQ(find_merge_error(built_tree, linkage), "") << linkage;
  }
}

TEST(Agglomerative, IsCorrectWithoutFullDistanceMatrix) {
  for (const MetricCase& metric : kMetrics) {
    const Matrix rows = make_rows_for_metric(
        metric, 220, 7, metric.options.find("categorical") != std::string::npos ? 0.5 : 0);
    const ScopedMemoryLimit budget(size_t{400} << 10);
    for (const std::string_view linkage : {"complete", "average", "weighted", "flexible"}) {
      const std::string options = make_agglomerative_options(linkage, metric.options);
      EXPECT_EQ(find_merge_error(build_test_tree(rows, options), linkage), "") << options;
    }
  }
}

// The last two columns hold levels, far more than the searches have columns for.
Matrix make_categorical_rows(size_t count, size_t numbers, uint64_t seed) {
  Matrix rows = make_blobs(count, numbers + 2, 3, seed);
  SplitMix64 random(seed);
  for (size_t i = 0; i < count; ++i) {
    rows[i][numbers] = static_cast<double>(random.next_below(1 + random.next_below(120)));
    rows[i][numbers + 1] = static_cast<double>(random.next_below(7));
  }
  return rows;
}

TEST(Agglomerative, CentroidLinkagesAreCorrectWithManyLevels) {
  test::for_each_vector_target([] {
    for (const size_t numbers : {0, 2}) {
      const std::string levels = concat(R"("categorical": ["x)", numbers + 1, R"(", "x)", numbers + 2, "\"]");
      for (const std::string_view linkage : {"ward", "centroid", "median"}) {
        const BuiltTree built_tree = build_test_tree(make_categorical_rows(260, numbers, 8),
                                                     make_agglomerative_options(linkage, levels));
        EXPECT_EQ(find_merge_error(built_tree, linkage), "") << linkage << numbers;
      }
    }
  });
}

TEST(Agglomerative, ReciprocalNeighborsAreCorrectWithManyLevels) {
  const ScopedMemoryLimit budget(size_t{900} << 10);
  for (const std::string_view metric : {"euclidean\"", "gower\"", "chebyshev\"", R"(minkowski", "p": 3)"}) {
    const std::string options = concat(R"("categorical": ["x2", "x3"], "metric": ")", metric);
    for (const std::string_view linkage : {"complete", "average", "weighted"}) {
      const BuiltTree built_tree =
          build_test_tree(make_categorical_rows(260, 1, 9), make_agglomerative_options(linkage, options));
      EXPECT_EQ(find_merge_error(built_tree, linkage), "") << linkage << options;
    }
  }
}

TEST(Agglomerative, IsCorrectWithPrefilter) {
  for (const double step : {0.0, 4.0}) {
    Matrix rows = make_blobs(300, 15, 3, 10, step);
    for (size_t i = 0; i < rows.row_count(); ++i) rows[i][0] = std::exp(rows[i][0]);
    for (size_t i = 0; i < 40; ++i) rows.set_row(i, rows[100 + i % 3]);
    test::for_each_vector_target([&] {
      for (const std::string_view linkage : {"ward", "centroid"})
        EXPECT_EQ(find_merge_error(build_test_tree(rows, make_agglomerative_options(linkage)), linkage), "")
            << linkage << step;
    });
  }
}

// Scaling all weights by a power of four scales Ward's heights exactly, also beyond the range of floats.
TEST(Agglomerative, WardIsCorrectAtAnyWeightScale) {
  Points points = test::make_points(make_blobs(500, 14, 2, 11));
  for (size_t i = 0; i < points.size(); ++i) points.weights[i] = std::ldexp(1, static_cast<int>(i % 9));
  const MergeTree unscaled = run_centroid_linkage(points, Linkage::ward);
  for (const int exponent : {-400, -130, 124, 150}) {
    Points scaled = points;
    for (double& weight : scaled.weights) weight = std::ldexp(weight, exponent);
    EXPECT_TRUE(std::ranges::equal(
        run_centroid_linkage(scaled, Linkage::ward).merges, unscaled.merges,
        [&](const Merge& a, const Merge& b) { return a.height == std::ldexp(b.height, exponent / 2); }))
        << exponent;
  }
}

TEST(Agglomerative, WardIsCorrectOnChainAndGrid) {
  Matrix chain(0, 1);
  Matrix grid(0, 2);
  for (int i = 0; i < 600; ++i) {
    *chain.add_row() = std::pow(1.02, i);
    grid.add_row(std::array<double, 2>{std::floor(i / 25.0), i % 25 * 1.0}.data());
  }
  EXPECT_EQ(find_merge_error(build_test_tree(chain, make_agglomerative_options("ward")), "ward"), "");
  EXPECT_EQ(find_merge_error(build_test_tree(grid, make_agglomerative_options("ward")), "ward"), "");
}

RC_GTEST_PROP(Diana, SplitsAsDefined, (uint64_t seed, bool as_pairs)) {
  const std::string metric = *rc::gen::element<std::string>("euclidean", "manhattan", "cosine");
  Matrix rows = make_blobs(*rc::gen::inRange<size_t>(2, 50), 6, 3, seed);
  // An outlier leaves little of the sums that its part inherits.
  if (seed % 4 == 0 && metric == "euclidean") rows[0][0] = 1e7;
  const std::string options = concat(R"("method": "divisive", "scale": "none", "metric": ")", metric, "\"");
  RC_ASSERT(find_split_error(build_test_tree(rows, options, as_pairs)) == "");
}

// Outliers leave one by one, over several blocks.
TEST(Diana, SplitsHeavyTailsAsDefined) {
  Matrix rows = make_blobs(280, 3, 2, 12);
  for (double& value : rows.get_values()) value = std::exp(value);
  EXPECT_EQ(find_split_error(build_test_tree(rows, R"("method": "divisive")")), "");
}

RC_GTEST_PROP(Diana, EarlyStopMatchesTopOfFullTree, (uint64_t seed, bool with_ties)) {
  const Points points = test::make_points(make_blobs(300, 6, 3, seed, with_ties ? 2 : 0));
  const size_t k = 1 + seed % 7;
  const MergeTree full_tree = run_diana(points, {}, 0);
  const MergeTree partial_tree = run_diana(points, {.cluster_count = k}, 0);
  RC_ASSERT(full_tree.placeholder_merge_count == 0U);
  RC_ASSERT(partial_tree.placeholder_merge_count == points.size() - k);
  RC_ASSERT(std::isnan(compute_divisive_coefficient(partial_tree, points)));
  for (size_t step = partial_tree.placeholder_merge_count; step < partial_tree.merges.size(); ++step) {
    RC_ASSERT(partial_tree.merges[step].height == full_tree.merges[step].height);
    const Buffer<int32_t> actual = partial_tree.cut_at_merge_count(step);
    const Buffer<int32_t> expected = full_tree.cut_at_merge_count(step);
    std::set<std::pair<int32_t, int32_t>> matches;
    for (size_t i = 0; i < points.size(); ++i) matches.emplace(actual[i], expected[i]);
    RC_ASSERT(matches.size() == points.size() - step);
  }
  RC_ASSERT(run_diana(points, {.cluster_count = k}, get_max_distance_count(points)).placeholder_merge_count ==
            0U);
}

TEST(Bisecting, HalvesAreTwoMeansOptimaAndHeightsFollowTheSumsOfSquares) {
  const Matrix rows = make_blobs(200, 3, 4, 3);
  const BuiltTree built_tree =
      build_test_tree(rows, R"("method": "divisive", "strategy": "bisecting", "scale": "none")");
  const auto squares = [&](const std::vector<size_t>& from, const std::vector<size_t>& to) {
    double sum = 0;
    for (const size_t a : from) {
      for (const size_t b : to) sum += built_tree.distances[a][b] * built_tree.distances[a][b];
    }
    return sum;
  };
  const auto to_mean = [&](size_t row, const std::vector<size_t>& part) {
    const auto size = static_cast<double>(part.size());
    return squares({row}, part) / size - squares(part, part) / (2 * size * size);
  };
  const auto children_by_merge = collect_merge_children(built_tree.merges);
  for (size_t step = 0; step < children_by_merge.size(); ++step) {
    const auto& [left, right] = children_by_merge[step];
    const double all = squares(left, left) + 2 * squares(left, right) + squares(right, right);
    EXPECT_NEAR(built_tree.merges[step].height, std::sqrt(all / built_tree.merges[step].weight), 1e-7);
    for (const size_t row : left) EXPECT_LE(to_mean(row, left), to_mean(row, right));
    for (const size_t row : right) EXPECT_LE(to_mean(row, right), to_mean(row, left));
  }
}

TEST(Hierarchy, CopheneticCorrelationIsThatOfAllPairsOfRows) {
  for (const std::string& method : list_methods()) {
    const BuiltTree built_tree =
        build_test_tree(make_blobs(300, 2, 3, 4, 0.5), concat(method, R"(, "cophenetic": true)"));
    EXPECT_NEAR(built_tree.hierarchy->cophenetic_correlation,
                compute_reference_cophenetic_correlation(built_tree), 1e-10)
        << method;
  }
}

TEST(Hierarchy, IsIndependentOfRowOrderAndThreads) {
  const Matrix rows = make_blobs(3000, 4, 4, 5, 0.25);
  const FeatureTable shuffled =
      test::make_table(test::permute_rows(rows, test::make_permutation(rows.row_count(), 1)));
  for (const std::string& method : list_methods()) {
    const std::string options = concat("{", method, R"(, "k": 7})");
    EXPECT_TRUE(test::serialize_model(*test::run_clustering(test::make_table(rows), options, 1).model) ==
                test::serialize_model(*test::run_clustering(shuffled, options, 3).model))
        << method;
  }
}

TEST(Hierarchy, CutOfStoredModelEqualsDirectFit) {
  std::vector<double> weights;
  for (int i = 0; i < 150; ++i) weights.push_back(1 + i % 3 * 0.75);
  const FeatureTable table = test::make_table(make_blobs(weights.size(), 3, 4, 6), weights);
  for (const std::string& method : list_methods()) {
    const auto fitted = [&](const std::string& cut) {
      return test::run_clustering(table, concat("{", method, ", ", cut, "}"));
    };
    const Model stored =
        Model::load(Json::parse(test::serialize_model(*fitted("\"k\": 5").model)).get_view());
    for (const int64_t k : {1, 3, 12, 150}) {
      NoticeCollector notices;
      const Model cut = cut_model_tree(stored, k, {}, notices);
      const PipelineResult direct = fitted(concat("\"k\": ", k));
      const std::vector<int32_t> clusters = test::get_cluster_numbers(direct.assignments);
      ASSERT_EQ(std::ssize(cut.get_clusters()), k) << method;
      EXPECT_EQ(test::get_cluster_numbers(score_table(cut, table, OutputLevel::cluster, notices)), clusters)
          << method;
      if (const auto height = cut.get_summary().statistics.get_view().find("height")) {
        const Model at_height = cut_model_tree(stored, {}, height->get_number(), notices);
        EXPECT_EQ(test::get_cluster_numbers(score_table(at_height, table, OutputLevel::cluster, notices)),
                  clusters)
            << method;
      }
    }
  }
}

TEST(Hierarchy, DeepChainDoesNotOverflowStack) {
  constexpr uint32_t kPoints = 1'000'000;
  MergeTree tree;
  for (uint32_t s = 0; s + 1 < kPoints; ++s)
    tree.merges.push_back({s == 0 ? 0 : kPoints + s - 1, s + 1, 1.0 * s});
  tree.sort_by_height();
  const Buffer<int32_t> labels = tree.cut_at_merge_count(kPoints - 3);
  EXPECT_EQ(std::ranges::count(labels, labels[0]), kPoints - 2);
  EXPECT_EQ(tree.get_leaf_offsets()[kPoints - 1], kPoints - 1);
}

}  // namespace
}  // namespace pgc::hierarchy
