#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <array>
#include <cmath>
#include <set>

#include "pipeline/previous/bipartite_matching.h"
#include "refresh/group_refresher.h"
#include "support.h"

namespace pgc::test {
namespace {

// Tries every way to pair the left vertices from `left` on.
double find_max_matching_weight(const std::vector<MatchingEdge>& links, uint32_t left, uint32_t left_count,
                                uint32_t taken) {
  if (left == left_count) return 0;
  double best = find_max_matching_weight(links, left + 1, left_count, taken);
  for (const MatchingEdge& link : links) {
    if (link.left == left && (taken >> link.right & 1) == 0)
      best = std::max(
          best, link.weight + find_max_matching_weight(links, left + 1, left_count, taken | 1 << link.right));
  }
  return best;
}

RC_GTEST_PROP(BipartiteMatching, MatchesExhaustiveSearch, (uint64_t seed)) {
  SplitMix64 random(seed);
  const uint32_t left_count = random.next_below(8);
  const uint32_t right_count = random.next_below(8);
  const double density = random.next_uniform();
  std::vector<MatchingEdge> links;
  for (uint32_t left = 0; left < left_count; ++left) {
    for (uint32_t right = 0; right < right_count; ++right) {
      if (random.next_uniform() < density)
        links.push_back({left, right, static_cast<double>(1 + random.next_below(9))});
    }
  }
  const Buffer<int32_t> chosen = find_max_weight_matching(links, left_count, right_count);
  double total = 0;
  std::set<uint32_t> taken;
  for (uint32_t left = 0; left < left_count; ++left) {
    if (chosen[left] == kUnmatched) continue;
    RC_ASSERT(links[chosen[left]].left == left);
    RC_ASSERT(taken.insert(links[chosen[left]].right).second);
    total += links[chosen[left]].weight;
  }
  RC_ASSERT(total == find_max_matching_weight(links, 0, left_count, 0));
}

// Tight clusters on a circle, of random sizes. The first `count` rows are one from each.
Matrix make_circle_clusters(size_t count, SplitMix64& random) {
  Matrix rows(0, 2);
  for (const bool first : {true, false}) {
    for (size_t c = 0; c < count; ++c) {
      for (size_t left = first ? 1 : 10 + random.next_below(60); left > 0; --left) {
        const std::array row{100 * std::cos(c) + sample_normal(random),
                             100 * std::sin(c) + sample_normal(random)};
        rows.add_row(row.data());
      }
    }
  }
  return rows;
}

std::string make_kmeans_options(size_t k) { return concat(R"({"method": "kmeans", "k": )", k, "}"); }

PipelineResult refit_from_previous(const Matrix& rows, size_t k, const Model& previous) {
  return run_clustering(make_table(rows), concat(R"({"method": "kmeans", "k": )", k, R"(, "previous": )",
                                                 serialize_model(previous), "}"));
}

RC_GTEST_PROP(ClusterMatching, KeepsNumbersAndRestoresRetiredOne, (uint64_t seed)) {
  SplitMix64 random(seed);
  PipelineResult last = run_clustering(make_table(make_circle_clusters(4, random)), make_kmeans_options(4));
  std::vector<int32_t> numbers = get_cluster_numbers(last.assignments);
  numbers.resize(4);
  for (int run = 0; run < 4; ++run) {
    const size_t k = 3 + random.next_below(2);
    last = refit_from_previous(make_circle_clusters(k, random), k, last.model.value());
    for (size_t c = 0; c < k; ++c) RC_ASSERT(last.assignments[c].cluster == numbers[c]);
    RC_ASSERT(last.model.value().get_max_cluster_number() == size_t{4});
  }
}

TEST(ClusterMatching, IgnoresTheOrderOfTheRows) {
  const PipelineResult first = run_clustering(make_table(make_blobs(3000, 3, 5, 1)), make_kmeans_options(5));
  const Matrix rows = make_blobs(4000, 3, 5, 2);
  EXPECT_EQ(serialize_model(refit_from_previous(rows, 5, first.model.value()).model.value()),
            serialize_model(
                refit_from_previous(permute_rows(rows, make_permutation(4000, 3)), 5, first.model.value())
                    .model.value()));
}

// On this many rows the choice is made on a sample.
TEST(WarmStart, KeepsPreviousCentersUnlessFitImproves) {
  const auto splits_first_feature = [](double separation) {
    SplitMix64 random(1);
    Matrix rows(0, 2);
    for (size_t i = 0; i < 80'000; ++i) {
      const std::array row{separation * static_cast<double>(i % 2) + random.next_uniform() / 50,
                           static_cast<double>(i / 2 % 2) + random.next_uniform() / 50};
      rows.add_row(row.data());
    }
    const std::string options = R"({"method": "kmeans", "k": 2, "scale": "none", )";
    const PipelineResult old =
        run_clustering(make_table(rows), options + R"("start": [[0.5, 0], [0.5, 1]]})");
    const PipelineResult now = run_clustering(
        make_table(rows), concat(options, R"("previous": )", serialize_model(old.model.value()), "}"));
    return now.assignments[0].cluster != now.assignments[1].cluster;
  };
  EXPECT_FALSE(splits_first_feature(1.002));
  EXPECT_TRUE(splits_first_feature(1.02));
}

TEST(Refresh, ComparesFitsOnlyIfInputChanged) {
  Matrix rows = make_blobs(500, 2, 3, 1);
  std::vector<int32_t> clusters(rows.row_count(), kSkippedRow);
  GroupState last;
  const auto fits_model = [&](size_t k) {
    NoticeCollector notices;
    const GroupRefreshResult revision = GroupRefresher({parse_method_spec(make_kmeans_options(k))}, 1)
                                            .refresh_group(make_table(rows), clusters, last, notices);
    last = revision.state;
    return !revision.reason.contains("unchanged");
  };
  EXPECT_TRUE(fits_model(3));
  EXPECT_FALSE(fits_model(3));
  std::swap(rows[7][0], rows[7][1]);
  EXPECT_TRUE(fits_model(3));
  clusters[7] = kSkippedRow;
  EXPECT_TRUE(fits_model(3));
  EXPECT_TRUE(fits_model(4));
  EXPECT_FALSE(fits_model(4));
}

}  // namespace
}  // namespace pgc::test
