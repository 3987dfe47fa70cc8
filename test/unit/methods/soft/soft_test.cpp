#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "linalg/decompositions.h"
#include "linalg/reproducible_sums.h"
#include "methods/capabilities/distributed_iteration.h"
#include "methods/soft/reference.h"
#include "methods/soft/variance_floors.h"
#include "support.h"

namespace pgc::test {
namespace {

using reference::ClusterParameters;
using reference::Rows;
using reference::SoftMethodKind;

constexpr std::array kMethods{"fcm", "pcm", "gustafson_kessel", "gath_geva", "em"};
constexpr std::array kShapes{"full", "tied", "diagonal", "spherical"};

std::string make_options(std::string_view method, const std::string& rest) {
  return concat(R"({"method": ")", method, "\", ", rest, "}");
}

std::string make_start_options(const Rows& start, size_t steps) {
  Json rows = Json::make_array();
  for (const reference::Vector& center : start) rows.push_back(std::span<const double>(center));
  const Buffer<char> text = rows.serialize();
  return concat(R"("tolerance": 0, "max_iterations": )", steps, R"(, "start": )",
                std::string(text.begin(), text.end()));
}

Rows read_symmetric_matrix(JsonView lower_triangle) {
  Rows rows;
  for (const JsonView saved : lower_triangle.get_items(1, 100)) {
    const Buffer<double> values = saved.get_numbers(rows.size() + 1, rows.size() + 1);
    for (size_t j = 0; j < rows.size(); ++j) rows[j].push_back(values[j]);
    rows.emplace_back(values.begin(), values.end());
  }
  return rows;
}

ClusterParameters extract_parameters(const Model& model) {
  ClusterParameters clusters;
  for (const Cluster& cluster : model.get_clusters()) {
    clusters.centers.emplace_back(cluster.center.begin(), cluster.center.end());
    if (!cluster.statistics) continue;
    const JsonView attributes = cluster.statistics->get_view();
    if (const auto prior = attributes.find("prior")) clusters.priors.push_back(prior->get_number());
    if (const auto eta = attributes.find("eta")) clusters.sizes.push_back(eta->get_number());
    if (const auto covariance = attributes.find("covariance"))
      clusters.covariances.push_back(read_symmetric_matrix(*covariance));
  }
  return clusters;
}

void expect_close(const Rows& a, const Rows& b) {
  ASSERT_EQ(a.size(), b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < a[i].size(); ++j)
      ASSERT_NEAR(a[i][j], b[i][j], 1e-8 * (1 + std::abs(b[i][j]))) << i << ", " << j;
  }
}

void expect_result(const PipelineResult& result, const ClusterParameters& expected,
                   const reference::Evaluation& evaluation) {
  const ClusterParameters actual = extract_parameters(result.model.value());
  expect_close(actual.centers, expected.centers);
  for (size_t c = 0; c < actual.covariances.size(); ++c)
    expect_close(actual.covariances[c], expected.covariances[c]);
  if (!actual.priors.empty()) expect_close({actual.priors}, {expected.priors});
  expect_close({{result.model.value().get_summary().objective}}, {{evaluation.objective}});
  Rows memberships;
  for (size_t i = 0; i < result.assignments.row_count(); ++i) {
    const Assignment row = result.assignments[i];
    memberships.emplace_back(row.memberships.begin(), row.memberships.end());
    ASSERT_EQ(row.memberships[row.cluster - 1], std::ranges::max(row.memberships));
  }
  expect_close(memberships, evaluation.memberships);
}

// Near the true centers, and on no row.
Rows choose_start(const Matrix& data) {
  return extract_parameters(
             run_clustering(make_table(data), R"({"method": "kmeans", "k": 3, "scale": "none"})")
                 .model.value())
      .centers;
}

Matrix add_missing_values(Matrix data, uint64_t seed) {
  SplitMix64 random(seed);
  for (double& value : data.get_values()) value = random.next_uniform() < 0.25 ? std::nan("") : value;
  return data;
}

void check_fuzzy(SoftMethodKind kind, double m, size_t dims, const std::string& extra = {},
                 const reference::Vector& sizes = {1, 1, 1}) {
  constexpr size_t kSteps = 3;
  const Matrix data = make_blobs(333, dims, 3, dims);
  const Rows rows = reference::to_rows(data);
  const Rows start = choose_start(data);
  ClusterParameters expected{.centers = start, .sizes = sizes};
  expected = reference::estimate_parameters(
      rows, reference::evaluate_memberships(SoftMethodKind::fcm, m, rows, expected).update_weights, expected,
      false);
  for (size_t step = 0; step < kSteps; ++step) {
    const reference::Evaluation evaluation = reference::evaluate_memberships(kind, m, rows, expected);
    expected = reference::estimate_parameters(rows, evaluation.update_weights, expected, true);
    if (extra.find("adapt_eta") != std::string::npos)
      expected.sizes = reference::compute_mean_distances(evaluation);
  }
  const reference::Evaluation evaluation = reference::evaluate_memberships(kind, m, rows, expected);
  const std::string options = make_options(
      kMethods[static_cast<size_t>(kind)],
      concat(extra, R"("scale": "none", "fuzziness": )", m, ", ", make_start_options(start, kSteps)));
  SCOPED_TRACE(options);
  for_each_vector_target(
      [&] { expect_result(run_clustering(make_table(data), options), expected, evaluation); });
}

TEST(Soft, FuzzyStepsMatchReference) {
  for (const auto& [m, dims] : {std::pair{2.0, 5}, {1.4, 2}, {3.0, 7}, {2.0, 33}}) {
    check_fuzzy(SoftMethodKind::fcm, m, dims);
    check_fuzzy(SoftMethodKind::pcm, m, dims, R"("eta": [3, 9, 5], )", {3, 9, 5});
    check_fuzzy(SoftMethodKind::pcm, m, dims, R"("eta": [4], "adapt_eta": true, )", {4, 4, 4});
    check_fuzzy(SoftMethodKind::gustafson_kessel, m, dims, R"("volumes": [1, 2, 0.5], )", {1, 2, 0.5});
    check_fuzzy(SoftMethodKind::gath_geva, m, dims);
  }
}

TEST(Soft, PcmBandwidthsComeFromConvergedFcm) {
  const Matrix data = make_blobs(200, 3, 3, 1);
  const Rows rows = reference::to_rows(data);
  const Rows start = choose_start(data);
  ClusterParameters fcm{start};
  for (size_t step = 0; step < 200; ++step)
    fcm = reference::estimate_parameters(
        rows, reference::evaluate_memberships(SoftMethodKind::fcm, 2, rows, fcm).update_weights, fcm, true);
  const reference::Vector bandwidths =
      reference::compute_mean_distances(reference::evaluate_memberships(SoftMethodKind::fcm, 2, rows, fcm));
  const PipelineResult actual = run_clustering(
      make_table(data), make_options("pcm", R"("scale": "none", )" + make_start_options(start, 1)));
  for (size_t c = 0; c < 3; ++c)
    EXPECT_NEAR(extract_parameters(actual.model.value()).sizes[c] / bandwidths[c], 1, 1e-6);
}

// Only a spherical covariance depends on the scaling.
std::string make_em_options(std::string_view shape, const std::string& rest) {
  return make_options("em", concat(R"("covariance": ")", shape, R"(", "scale": ")",
                                   shape == "spherical" ? "none" : "auto", "\", ", rest));
}

TEST(Soft, EmStepsMatchReferenceWithMissingValues) {
  for (const size_t dims : {1, 4, 10, 33}) {
    const Matrix complete = make_blobs(400, dims, 3, dims);
    const Rows start = choose_start(complete);
    for (const Matrix& data : {complete, add_missing_values(complete, dims)}) {
      const Rows rows = reference::to_rows(data);
      for (const char* shape : kShapes) {
        const auto fit_steps = [&](size_t steps) {
          return run_clustering(
              make_table(data),
              make_em_options(shape, R"("missing": "marginalize", )" + make_start_options(start, steps)));
        };
        SCOPED_TRACE(concat(shape, ", ", dims));
        const ClusterParameters before = extract_parameters(fit_steps(1).model.value());
        ClusterParameters expected = reference::estimate_parameters(
            rows, reference::evaluate_memberships(SoftMethodKind::em, 0, rows, before).update_weights, before,
            true);
        reference::constrain_covariances(shape, expected);
        const reference::Evaluation evaluation =
            reference::evaluate_memberships(SoftMethodKind::em, 0, rows, expected);
        for_each_vector_target([&] { expect_result(fit_steps(2), expected, evaluation); });
      }
    }
  }
}

// In units of the floors, the likeliest covariance has the rows' axes and no eigenvalue below 1.
TEST(Soft, SingularCovariancesAreClampedToVarianceFloors) {
  constexpr size_t kSize = 24;
  constexpr double kFloor = 0.25;
  const Buffer<double> min_variances(kSize, kFloor);
  Json saved = Json::make_object();
  saved.set("floors", min_variances).set("variances", min_variances);
  const soft::VarianceFloors floors(saved.get_view(), kSize);
  for (const size_t count : {1, 5, 17, 30}) {
    const Matrix rows = make_blobs(count, kSize, 1, count);
    Matrix covariance(kSize, kSize, 0.0);
    for (size_t i = 0; i < covariance.get_values().size(); ++i) {
      for (size_t l = 0; l < count; ++l)
        covariance.get_values()[i] += rows[l][i / kSize] * rows[l][i % kSize] / 30;
    }
    const EigenDecomposition axes = decompose_symmetric(covariance);
    Matrix actual(0, kSize * kSize);
    actual.add_row(covariance[0]);
    const Matrix clamped = floors.clamp_covariances(
        soft::FeatureLayout(make_points(rows).space, soft::CovarianceForm::full), actual);
    for (size_t i = 0; i < kSize; ++i) {
      double clamped_fraction = 0;
      reference::Vector expected(kSize);
      for (size_t l = 0; l < kSize; ++l) {
        const double* axis = axes.vectors[l];
        clamped_fraction += axes.values[l] < kFloor ? axis[i] * axis[i] : 0;
        for (size_t j = 0; j < kSize; ++j)
          expected[j] += std::max(axes.values[l], kFloor) * axis[i] * axis[j];
      }
      expect_close({{actual[0] + i * kSize, actual[0] + (i + 1) * kSize}}, {expected});
      EXPECT_NEAR(clamped[0][i], clamped_fraction, 1e-8);
    }
  }
}

TEST(Soft, ClampedFitConvergesWhenLabelsAreStable) {
  Matrix data = make_blobs(60, 100, 3, 1);
  for (double& value : data.get_values()) value = std::exp(value);
  for (const char* method : {"em", "gath_geva"}) {
    const PipelineResult fit = run_clustering(make_table(data), make_options(method, R"("k": 3)"));
    EXPECT_TRUE(fit.model.value().get_summary().converged) << method;
    EXPECT_LE(fit.model.value().get_summary().iterations, 3U) << method;
  }
}

// Rounded values, missing values and poor starts activate the variance floors.
RC_GTEST_PROP(Soft, ObjectiveIsMonotonic, (uint16_t seed)) {
  SplitMix64 random(seed);
  const Matrix complete = make_blobs(20 + random.next_below(60), 1 + random.next_below(4), 3, seed,
                                     random.next_below(2) == 0 ? 0 : 2);
  Rows start = reference::to_rows(complete);
  start.resize(1 + random.next_below(4));
  const bool is_em = random.next_below(3) > 0;
  const char* shape = kShapes[random.next_below(4)];
  const FeatureTable table =
      make_table(is_em && random.next_below(2) == 0 ? add_missing_values(complete, seed) : complete);
  const double m = 1.1 + 2 * random.next_uniform();
  double last = INFINITY;
  for (const size_t steps : {0, 1, 2, 3, 4, 5, 20, 21}) {
    const std::string options =
        is_em ? make_em_options(shape, R"("missing": "marginalize", )" + make_start_options(start, steps))
              : make_options("fcm", concat(R"("fuzziness": )", m, ", ", make_start_options(start, steps)));
    const double cost =
        run_clustering(table, options, 1).model.value().get_summary().objective * (is_em ? -1 : 1);
    RC_ASSERT(cost <= last + 1e-8 * (1 + std::abs(cost)));
    last = cost;
  }
}

TEST(Soft, IsIndependentOfRowOrderAndThreads) {
  const Matrix data = make_blobs(9000, 3, 3, 5, 0.05);
  const Matrix shuffled = permute_rows(data, make_permutation(data.row_count(), 1));
  for (const char* method : kMethods) {
    const std::string options = make_options(method, R"("k": 3)");
    EXPECT_EQ(serialize_model(run_clustering(make_table(data), options, 1).model.value()),
              serialize_model(run_clustering(make_table(shuffled), options, 2).model.value()));
  }
}

TEST(Soft, AStoredModelScoresAsTheFitDid) {
  const FeatureTable table = make_table(make_blobs(300, 3, 3, 2));
  for (const char* method : kMethods) {
    const PipelineResult fit = run_clustering(table, make_options(method, R"("k": 3)"));
    const Model loaded = Model::load(Json::parse(serialize_model(fit.model.value())).get_view());
    NoticeCollector notices;
    const Assignments scored = score_table(loaded, table, OutputLevel::memberships, notices);
    Scorer scorer(loaded);
    for (size_t i = 0; i < table.row_count(); ++i) {
      const Assignment alone = scorer.score_row(table, i, OutputLevel::memberships);
      ASSERT_EQ(std::pair(alone.cluster, alone.distance), std::pair(scored[i].cluster, scored[i].distance))
          << method;
      ASSERT_TRUE(std::ranges::equal(alone.memberships, scored[i].memberships)) << method;
      ASSERT_EQ(scored[i].cluster, fit.assignments[i].cluster) << method;
      ASSERT_EQ(scored[i].distance, fit.assignments[i].distance) << method;
      ASSERT_TRUE(std::ranges::equal(scored[i].memberships, fit.assignments[i].memberships)) << method;
    }
  }
}

TEST(Soft, MergedStatisticsGiveNextStep) {
  const Matrix data = make_blobs(500, 3, 3, 3);
  const Rows start = choose_start(data);
  for (const char* method : kMethods) {
    const auto fit_steps = [&](size_t steps) {
      return run_clustering(make_table(data), make_options(method, make_start_options(start, steps)))
          .model.value();
    };
    const Model before = Model::load(fit_steps(2).save().get_view());
    const DistributedIteration& steps = *before.get_spec().get_method().get_distributed_iteration();
    ReproducibleSums summary(steps.get_statistics_size(before.get_state()));
    for (const IndexRange range : {IndexRange{0, 1}, IndexRange{1, 300}, IndexRange{300, 500}}) {
      Points chunk(before.get_encoding().get_space());
      reference::Vector point(3);
      for (size_t i = range.begin; i < range.end; ++i) {
        before.get_encoding().encode(data[i], point.data());
        chunk.add_point(point.data(), 1);
      }
      steps.accumulate_statistics(before.get_state(), chunk, {}, summary);
    }
    const FitResult next =
        steps.update_state(before.get_state(), summary.get_totals(), before.get_encoding());
    Rows centers;
    for (size_t c = 0; c < 3; ++c) {
      const Buffer<double> center = before.get_encoding().decode(next.centers[c]);
      centers.emplace_back(center.begin(), center.end());
    }
    expect_close(centers, extract_parameters(fit_steps(3)).centers);
    expect_close({{next.objective}}, {{before.get_summary().objective}});
  }
}

// The fraction of the rows in the cluster that most rows of their kind are in, where row i is of kind i %
// kinds.
double compute_purity(const Matrix& data, std::string_view method, size_t kinds) {
  const std::vector<int32_t> labels = get_cluster_numbers(
      run_clustering(make_table(data), make_options(method, concat("\"k\": ", kinds))).assignments);
  Rows counts(kinds, reference::Vector(kinds));
  for (size_t i = 0; i < labels.size(); ++i) ++counts[labels[i] - 1][i % kinds];
  double agreed = 0;
  for (const reference::Vector& cluster_counts : counts) agreed += std::ranges::max(cluster_counts);
  return agreed / static_cast<double>(labels.size());
}

TEST(Soft, ShapedClustersFollowLongParallelLines) {
  SplitMix64 random(1);
  for (const auto& [lines, angle] : {std::pair{2, 0.6}, {3, 0.8}, {2, 0.3}, {4, 2.0}}) {
    Matrix data(600, 2);
    for (size_t i = 0; i < data.row_count(); ++i) {
      const double along = 10 * sample_normal(random);
      const double across = 2 * static_cast<double>(i % lines) + 0.2 * sample_normal(random);
      data[i][0] = along * std::cos(angle) - across * std::sin(angle);
      data[i][1] = along * std::sin(angle) + across * std::cos(angle);
    }
    EXPECT_LT(compute_purity(data, "fcm", lines), 0.8);
    for (const char* method : {"gustafson_kessel", "gath_geva", "em"})
      EXPECT_GT(compute_purity(data, method, lines), 0.98) << method << lines;
  }
}

// At this size poor seeds are eliminated early, and k-means, which converges first, cuts across the lines.
TEST(Soft, SeedEliminationFindsParallelLines) {
  SplitMix64 random(3);
  Matrix data(8000, 64);
  for (size_t i = 0; i < data.row_count(); ++i) {
    const double along = 10 * sample_normal(random);
    for (double& value : data.get_row(i)) value = along + sample_normal(random);
    const double across = 0.1 * sample_normal(random) + static_cast<double>(i % 3);
    data[i][0] = data[i][1] + 0.3 * across;
  }
  EXPECT_LT(compute_purity(data, "kmeans", 3), 0.5);
  EXPECT_GT(compute_purity(data, "em", 3), 0.98);
}

TEST(Soft, DegenerateComponentIsNotSelected) {
  SplitMix64 random(2);
  for (const bool is_count : {false, true}) {
    Matrix data(1000, 3);
    for (size_t i = 0; i < data.row_count(); ++i) {
      data[i][0] = 5 * static_cast<double>(i % 2) + sample_normal(random);
      data[i][1] = 3 * static_cast<double>(i % 2) + sample_normal(random);
      const double amount = random.next_uniform() < 0.6 ? 0 : -2 * std::log(1 - random.next_uniform());
      data[i][2] = is_count ? std::ceil(amount) : amount;
    }
    EXPECT_GT(compute_purity(data, "em", 2), 0.98) << is_count;
  }
}

}  // namespace
}  // namespace pgc::test
