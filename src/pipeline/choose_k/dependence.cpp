#include "pipeline/choose_k/dependence.h"

#include <array>
#include <cmath>
#include <vector>

#include "linalg/decompositions.h"
#include "runtime/parallel.h"
#include "runtime/random.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

constexpr size_t kMaxBinCount = 8;
using BinnedFeature = Buffer<uint8_t>;

// Quartiles of a numeric feature, in which equal values share a bin, or groups of a category's levels.
BinnedFeature bin_feature(const Observations& observations, size_t dim) {
  const size_t count = observations.size();
  Buffer<double> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = observations[i][dim];
  BinnedFeature bins(count);
  const bool is_category = dim >= observations.points.space.numeric_dims;
  const Buffer<uint32_t> order = argsort(values.data(), count);
  for (size_t begin = 0, end = 0, value_index = 0; begin < count; begin = end, ++value_index) {
    while (end < count && values[order[end]] == values[order[begin]]) ++end;
    const size_t bin = is_category ? value_index % kMaxBinCount : 2 * (begin + end) / count;
    for (size_t rank = begin; rank < end; ++rank) bins[order[rank]] = bin;
  }
  return bins;
}

// Twice the log-likelihood ratio of the contingency table against independence.
double compute_g_statistic(const BinnedFeature& a, const BinnedFeature& b) {
  std::array<std::array<uint32_t, kMaxBinCount>, kMaxBinCount> counts{};
  for (size_t i = 0; i < a.size(); ++i) ++counts[a[i]][b[i]];
  const auto compute_term = [](double count) { return count > 0 ? count * std::log(count) : 0; };
  double sum = compute_term(static_cast<double>(a.size()));
  for (size_t i = 0; i < kMaxBinCount; ++i) {
    double row_sum = 0;
    double column_sum = 0;
    for (size_t j = 0; j < kMaxBinCount; ++j) {
      sum += compute_term(counts[i][j]);
      row_sum += counts[i][j];
      column_sum += counts[j][i];
    }
    sum -= compute_term(row_sum) + compute_term(column_sum);
  }
  return 2 * sum;
}

// A symmetric matrix with one row for each feature.
Matrix compute_pair_statistics(const std::vector<BinnedFeature>& features) {
  Matrix statistics(features.size(), features.size(), 0.0);
  for_each_index({0, features.size()}, features.size() * (2048 + 4 * features[0].size()), [&](size_t a) {
    for (size_t b = 0; b < a; ++b)
      statistics[a][b] = statistics[b][a] = compute_g_statistic(features[a], features[b]);
  });
  return statistics;
}

// Whether `statistic` lies `min_z` standard deviations above a chi-squared distribution with mean
// `null_mean`, by the approximation of Wilson and Hilferty (1931).
bool exceeds_null_mean(double statistic, double null_mean, double min_z) {
  // Duplicate and weighted rows inflate the statistic of independent features.
  constexpr double kOverdispersion = 1.25;
  const double degrees_of_freedom = std::max(1.0, null_mean);
  const double variance = 2 / (9 * degrees_of_freedom);
  return std::cbrt(statistic / kOverdispersion / degrees_of_freedom) >
         1 - variance + min_z * std::sqrt(variance);
}

// For many features, whose pairs each depend too weakly to show it. If the standardized features are
// independent, the variance of the inner product of two points is the sum of their squared variances;
// correlations add to it.
bool has_correlated_features(const Points& points) {
  constexpr size_t kMaxPointCount = 256;
  // Limits the influence of rare values on the variance.
  constexpr double kMaxScore = 3;
  const size_t count = std::min(points.size(), kMaxPointCount);
  const auto size = static_cast<double>(count);
  Matrix scores(count, points.space.numeric_dims);
  double null_variance = 0;
  for_each_index({0, scores.column_count()}, 32 * count, [&](size_t dim) {
    double mean = 0;
    for (size_t i = 0; i < count; ++i) mean += points[i][dim] / size;
    double variance = 0;
    for (size_t i = 0; i < count; ++i) variance += std::pow(points[i][dim] - mean, 2) / size;
    double score_mean = 0;
    for (size_t i = 0; i < count; ++i) {
      scores[i][dim] =
          variance > 0 ? std::clamp((points[i][dim] - mean) / std::sqrt(variance), -kMaxScore, kMaxScore) : 0;
      score_mean += scores[i][dim] / size;
    }
    double score_variance = 0;
    for (size_t i = 0; i < count; ++i) score_variance += std::pow(scores[i][dim] -= score_mean, 2) / size;
    null_variance += score_variance * score_variance;
  });
  const double pair_count = size * (size - 1) / 2;
  double mean = 0;
  double mean_square = 0;
  for_each_index({0, count}, count * scores.column_count(), [&](size_t a) {
    for (size_t b = 0; b < a; ++b) {
      const double product = compute_dot_product(scores.get_row(a), scores[b]);
      mean += product / pair_count;
      mean_square += product * product / pair_count;
    }
  });
  return mean_square - mean * mean > null_variance * (1.05 + 8 / size);
}

}  // namespace

FeatureDependence test_feature_dependence(const Observations& observations, const Encoding& encoding) {
  constexpr size_t kMaxFeatureCount = 24;
  constexpr size_t kPermutationCount = 8;
  const size_t dims = observations.points.dims();
  std::vector<BinnedFeature> features(std::min(dims, kMaxFeatureCount));
  const auto get_dim = [&](size_t index) { return index * dims / features.size(); };
  parallel_for(features.size(), 128 * observations.size(),
               [&](size_t f) { features[f] = bin_feature(observations, get_dim(f)); });
  const Matrix statistics = compute_pair_statistics(features);

  Matrix null_means(features.size(), features.size(), 0.0);
  SplitMix64 random(0);
  for (size_t permutation = 0; permutation < kPermutationCount; ++permutation) {
    check_for_interrupts();
    for (BinnedFeature& bins : features) {
      for (size_t i = 1; i < bins.size(); ++i) std::swap(bins[i], bins[random.next_below(i + 1)]);
    }
    const Matrix null_statistics = compute_pair_statistics(features);
    for (size_t i = 0; i < null_means.get_values().size(); ++i)
      null_means.get_values()[i] += null_statistics.get_values()[i] / kPermutationCount;
  }

  FeatureDependence dependence;
  const std::span<const uint32_t> feature_indices = encoding.get_active_features();
  double total = 0;
  double null_total = 0;
  for (size_t a = 0; a < features.size(); ++a) {
    bool is_independent = dims == features.size();
    for (size_t b = 0; b < features.size(); ++b) {
      // The coordinates of one feature depend on each other by construction.
      if (a == b ||
          (feature_indices.size() == dims && feature_indices[get_dim(a)] == feature_indices[get_dim(b)]))
        continue;
      is_independent = is_independent && !exceeds_null_mean(statistics[a][b], null_means[a][b], 3);
      if (exceeds_null_mean(statistics[a][b], null_means[a][b], 5)) dependence.is_significant = true;
      total += statistics[a][b] / 2;
      null_total += null_means[a][b] / 2;
    }
    if (is_independent) dependence.independent_dims.push_back(a);
  }
  dependence.is_significant = dependence.is_significant || exceeds_null_mean(total, null_total, 3) ||
                              (dims > kMaxFeatureCount && has_correlated_features(observations.points));
  return dependence;
}

}  // namespace pgc
