#include "pipeline/choose_k/choose_k.h"

#include <gtest/gtest.h>

#include <cmath>

#include "distance/euclidean.h"
#include "runtime/parallel.h"
#include "support.h"

namespace pgc {
namespace {

// Clusters of unequal size and spread, whose centers are 8 or more of the largest deviations apart, in a box
// that leaves some pairs near and others far.
Matrix make_separated_clusters(size_t clusters, size_t dims, SplitMix64& random) {
  const double side = 16 * std::pow(static_cast<double>(clusters), 1 / static_cast<double>(dims));
  Matrix centers(0, dims);
  while (centers.row_count() < clusters) {
    std::vector<double> center(dims);
    for (double& x : center) x = side * random.next_uniform();
    bool is_far = true;
    for (size_t c = 0; c < centers.row_count(); ++c)
      is_far = is_far && compute_squared_distance(centers[c], center.data(), dims) >= 64;
    if (is_far) centers.add_row(center.data());
  }
  Matrix rows(0, dims);
  for (size_t c = 0; c < clusters; ++c) {
    const double spread = 0.5 + random.next_uniform() / 2;
    for (size_t left = 20 + random.next_below(60); left > 0; --left) {
      double* row = rows.add_row();
      for (size_t j = 0; j < dims; ++j) row[j] = centers[c][j] + spread * test::sample_normal(random);
    }
  }
  return rows;
}

size_t select_k(const Matrix& rows, std::string_view options) {
  const FeatureTable table = test::make_table(rows);
  const auto spec = test::parse_method_spec(options);
  const TableStatistics survey(table, MissingPolicy::skip, Metric::euclidean);
  const Dataset dataset = preprocess_table(table, survey, spec->get_preprocessing_options(), false);
  return choose_k(spec->get_method(), dataset, Inliers(dataset)).choice.k;
}

template <class Predicate>
double count_correct(size_t sets, const Predicate& is_correct) {
  const ExecutionContext context(2);
  return parallel_sum(sets, 1 << 20, [&](size_t set) {
    SplitMix64 random(set);
    return is_correct(set, random) ? 1.0 : 0.0;
  });
}

constexpr std::array<size_t, 5> kDims{2, 3, 5, 10, 20};
constexpr std::string_view kKMeans = R"({"method": "kmeans", "scale": "none"})";
constexpr std::string_view kWard = R"({"method": "agglomerative", "scale": "none"})";

TEST(ChooseK, FindsFromTwoToTwentySeparatedClusters) {
  for (const std::string_view options : {kKMeans, kWard}) {
    const double correct_count = count_correct(100, [&](size_t set, SplitMix64& random) {
      const size_t clusters = 2 + set % 19;
      return select_k(make_separated_clusters(clusters, kDims[set % kDims.size()], random), options) ==
             clusters;
    });
    RecordProperty(std::string(options == kWard ? "ward" : "kmeans"), static_cast<int>(correct_count));
    EXPECT_GE(correct_count, 95) << options;
  }
}

TEST(ChooseK, FindsNoneInUniformOrNormalRows) {
  for (const std::string_view options : {kKMeans, kWard}) {
    const double correct_count = count_correct(36, [&](size_t set, SplitMix64& random) {
      Matrix rows(size_t{100} << set % 4, std::array<size_t, 3>{1, 2, 8}[set % 3]);
      for (double& value : rows.get_values())
        value = set < 24 ? random.next_uniform() : test::sample_normal(random);
      return select_k(rows, options) == 1;
    });
    EXPECT_EQ(correct_count, 36) << options;
  }
}

TEST(ChooseK, DoesNotDependOnRowOrderOrThreads) {
  const Matrix rows = test::make_blobs(400, 3, 4, 5);
  const PipelineResult first = test::run_clustering(test::make_table(rows), kKMeans, 1);
  const PipelineResult second = test::run_clustering(
      test::make_table(test::permute_rows(rows, test::make_permutation(400, 1))), kKMeans, 3);
  EXPECT_EQ(test::serialize_model(first.model.value()), test::serialize_model(second.model.value()));
  EXPECT_EQ(first.model.value().get_summary().statistics.get_view()["chosen"].get_string(), "k");
}

}  // namespace
}  // namespace pgc
