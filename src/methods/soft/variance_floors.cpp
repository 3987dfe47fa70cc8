#include "methods/soft/variance_floors.h"

#include <cmath>
#include <numbers>

#include "linalg/decompositions.h"
#include "linalg/scatter_accumulator.h"
#include "preprocessing/empirical_distribution.h"
#include "runtime/parallel.h"

namespace pgc::soft {
namespace {

constexpr double kMinVariance = 1e-280;
// Relative to a cluster's own variances. A covariance closer to singular could not be factored.
constexpr double kMinRelativeVariance = 1e-11;

double compute_variance(const EmpiricalDistribution& values, double total_weight) {
  double mean = 0;
  double variance = 0;
  for_each_index({0, values.size()}, 4,
                 [&](size_t i) { mean += values.get_weight(i) / total_weight * values.get_value(i); });
  for_each_index({0, values.size()}, 4, [&](size_t i) {
    variance +=
        values.get_weight(i) / total_weight * (values.get_value(i) - mean) * (values.get_value(i) - mean);
  });
  return variance;
}

// The lower quartile of the spacings between adjacent values: 1 for counts, 0.1 for values with one decimal.
double estimate_resolution(const EmpiricalDistribution& values) {
  Buffer<double> spacings;
  const size_t stride = 1 + values.size() / 4096;
  for (size_t i = 1; i < values.size(); i += stride)
    spacings.push_back(values.get_value(i) - values.get_value(i - 1));
  double* quartile = spacings.begin() + spacings.size() / 4;
  std::nth_element(spacings.begin(), quartile, spacings.end());
  return *quartile;
}

// The length of the shortest interval that contains `min_weight`, ignoring the value at `excluded_index`.
double find_shortest_interval(const EmpiricalDistribution& values, double min_weight, size_t excluded_index) {
  const auto get_weight = [&](size_t i) { return i == excluded_index ? 0 : values.get_weight(i); };
  double min_length = values.get_value(values.size() - 1) - values.get_value(0);
  double interval_weight = 0;
  size_t first = 0;
  for_each_index({0, values.size()}, 8, [&](size_t last) {
    interval_weight += get_weight(last);
    for (; first <= last && interval_weight >= min_weight; interval_weight -= get_weight(first++))
      min_length = std::min(min_length, values.get_value(last) - values.get_value(first));
  });
  return min_length;
}

// The floor is the maximum of:
// - 1e-6 of the variance estimated from the densest interval, which neither outliers nor distant clusters
//   inflate;
// - the variance of rounding to the values' resolution, so that a cluster gains nothing by containing a
//   single count value;
// - 1/64 of that densest-interval variance if the mode is very frequent, as in zero-inflated data.
std::pair<double, double> compute_floor_and_variance(const EmpiricalDistribution& values) {
  constexpr double kFrequentModeFraction = 0.05;
  // With this variance, a constant feature contributes 0 to the log-likelihood.
  constexpr double kUnitDensityVariance = 0.5 / std::numbers::pi;
  if (values.size() < 2) return {kUnitDensityVariance, kUnitDensityVariance};
  double total_weight = 0;
  size_t mode_index = 0;
  for_each_index({0, values.size()}, 4, [&](size_t i) {
    total_weight += values.get_weight(i);
    if (values.get_weight(i) > values.get_weight(mode_index)) mode_index = i;
  });
  // The central 10% of a normal distribution spans a quarter of its standard deviation.
  const double deviation =
      4 * find_shortest_interval(values, (total_weight - values.get_weight(mode_index)) / 10, mode_index);
  const double variance_fraction =
      values.get_weight(mode_index) >= kFrequentModeFraction * total_weight ? 1.0 / 64 : 1e-6;
  const double resolution = estimate_resolution(values);
  const double variance = compute_variance(values, total_weight);
  // The upper bound applies to a binary feature that is rarely 1, or a constant column with a few outliers.
  const double variance_floor = std::min(
      std::max(variance_fraction * deviation * deviation, resolution * resolution / 12), variance / 2);
  return {std::max(variance_floor, kMinVariance), std::max(variance, kMinVariance)};
}

Buffer<double> load_variances(JsonView list, size_t expected_count) {
  Buffer<double> variances;
  for (const JsonView item : list.get_items(expected_count, expected_count))
    variances.push_back(item.get_number(kMinVariance / 2, 1e300));
  return variances;
}

}  // namespace

VarianceFloors::VarianceFloors(const Points& sample, const Points& all_points, size_t continuous_dims)
    : floors_(continuous_dims), variances_(continuous_dims) {
  parallel_for(continuous_dims, 128 * sample.size(), [&](size_t j) {
    EmpiricalDistribution values(sample, j);
    if (values.size() < 2) values = EmpiricalDistribution(all_points, j);
    std::tie(floors_[j], variances_[j]) = compute_floor_and_variance(values);
  });
}

VarianceFloors::VarianceFloors(JsonView saved, size_t continuous_dims)
    : floors_(load_variances(saved["floors"], continuous_dims)),
      variances_(load_variances(saved["variances"], continuous_dims)) {}

void VarianceFloors::save(Json& saved) const { saved.set("floors", floors_).set("variances", variances_); }

void VarianceFloors::make_uniform() {
  for (Buffer<double>* values : {&floors_, &variances_}) {
    double mean = 0;
    for (const double value : *values) mean += value / static_cast<double>(values->size());
    std::ranges::fill(*values, mean);
  }
}

// Scaled by the floors, the maximum-likelihood covariance has the same eigenvectors and no eigenvalue below
// 1.
void VarianceFloors::clamp_full_covariance(double* covariance, double* clamped_fractions,
                                           Matrix& scratch) const {
  const size_t dims = floors_.size();
  const auto get_floor = [&](size_t j) {
    return std::max(floors_[j], kMinRelativeVariance * std::abs(covariance[j * (dims + 1)]));
  };
  std::copy_n(covariance, dims * dims, scratch[0]);
  for (size_t j = 0; j < dims; ++j) scratch[j][j] -= get_floor(j);
  if (factor_cholesky_in_place(scratch[0], dims)) return;

  Buffer<double> floor_deviations;
  for (size_t j = 0; j < dims; ++j) floor_deviations.push_back(std::sqrt(get_floor(j)));
  for (size_t i = 0; i < dims; ++i) {
    for (size_t j = 0; j < dims; ++j)
      scratch[i][j] = covariance[i * dims + j] / floor_deviations[i] / floor_deviations[j];
  }
  check_for_interrupts();
  const EigenDecomposition decomposition = decompose_low_rank(scratch, 1e-7);
  // With all eigenvectors, increase the eigenvalues below 1. Otherwise start from the floors and add the
  // excess of the eigenvalues above 1.
  const bool has_all_eigenvectors = decomposition.values.size() == dims;
  if (!has_all_eigenvectors) {
    std::fill_n(covariance, dims * dims, 0.0);
    for (size_t j = 0; j < dims; ++j) covariance[j * (dims + 1)] = floor_deviations[j] * floor_deviations[j];
    std::fill_n(clamped_fractions, dims, 1.0);
  }
  const double sign = has_all_eigenvectors ? 1 : -1;
  Buffer<double> correction(ScatterAccumulator::get_triangle_size(dims), 0.0);
  ScatterAccumulator accumulator(dims, decomposition.values.size());
  for (size_t l = 0; l < decomposition.values.size(); ++l) {
    const double eigenvalue_change = sign * (1 - decomposition.values[l]);
    if (!(eigenvalue_change > 0)) continue;
    const double* eigenvector = decomposition.vectors[l];
    const double length = std::sqrt(eigenvalue_change);
    double* vector = accumulator.append_vector(correction.data());
    for (size_t j = 0; j < dims; ++j) {
      clamped_fractions[j] = std::max(0.0, clamped_fractions[j] + sign * eigenvector[j] * eigenvector[j]);
      vector[j] = length * eigenvector[j] * floor_deviations[j];
    }
  }
  accumulator.flush(correction.data());
  add_triangle(correction.data(), dims, covariance);
}

Matrix VarianceFloors::clamp_covariances(const FeatureLayout& layout, Matrix& covariances) const {
  const size_t dims = layout.continuous_dims;
  Matrix clamped_fractions(covariances.row_count(), dims, 0.0);
  if (layout.form == CovarianceForm::full) {
    parallel_for_blocks(covariances.row_count(), 8 * dims * dims * dims, [&](IndexRange block) {
      Matrix scratch(dims, dims);
      for (size_t c = block.begin; c < block.end; ++c)
        clamp_full_covariance(covariances[c], clamped_fractions[c], scratch);
    });
    return clamped_fractions;
  }
  for_each_index({0, covariances.row_count()}, 4 * dims, [&](size_t c) {
    for (size_t j = 0; j < dims; ++j) {
      if (covariances[c][j] > floors_[j]) continue;
      covariances[c][j] = floors_[j];
      clamped_fractions[c][j] = 1;
    }
  });
  return clamped_fractions;
}

double VarianceFloors::compute_penalty(const FeatureLayout& layout, const ClusterParameters& parameters,
                                       const Matrix& clamped_fractions, size_t point_count) const {
  // A cluster of a few outliers must gain this much log-likelihood per row to justify one of the k
  // components.
  constexpr double kUndersizedPenalty = 0.5;

  double penalty = 0;
  for_each_index({0, clamped_fractions.column_count()}, 64 * clamped_fractions.row_count(), [&](size_t j) {
    double clamped_weight = 0;
    double log_variance = 0;
    for (size_t c = 0; c < clamped_fractions.row_count(); ++c) {
      const double prior = parameters.sizes[c][0];
      clamped_weight += prior * clamped_fractions[c][j];
      log_variance += prior * (1 - clamped_fractions[c][j]) *
                      std::log(parameters.covariances[c][layout.get_variance_index(j)]);
    }
    // The less weight the unclamped clusters have, the more the data's variance replaces theirs.
    log_variance += clamped_weight * std::log(variances_[j]);
    penalty += clamped_weight * (log_variance - std::log(floors_[j])) / 2;
  });
  for_each_index({0, clamped_fractions.row_count()}, 4 * clamped_fractions.column_count(), [&](size_t c) {
    const double prior = parameters.sizes[c][0];
    const bool is_undersized = prior < 0.01 && prior * static_cast<double>(point_count) <=
                                                   static_cast<double>(clamped_fractions.column_count());
    if (is_undersized && std::ranges::max(clamped_fractions.get_row(c)) > 0) penalty += kUndersizedPenalty;
  });
  return penalty;
}

Json VarianceFloors::get_clamped_feature_names(const Matrix& clamped_fractions,
                                               const Encoding& encoding) const {
  constexpr double kMinReportedFraction = 0.05;
  Json names = Json::make_array();
  for_each_index({0, std::min(floors_.size(), encoding.active_numeric_count())},
                 8 * clamped_fractions.row_count(), [&](size_t j) {
                   double max_fraction = 0;
                   for (size_t c = 0; c < clamped_fractions.row_count(); ++c)
                     max_fraction = std::max(max_fraction, clamped_fractions[c][j]);
                   if (max_fraction >= kMinReportedFraction)
                     names.push_back(encoding.get_active_feature(j).name);
                 });
  return names;
}

}  // namespace pgc::soft
