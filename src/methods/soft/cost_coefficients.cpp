#include "methods/soft/cost_coefficients.h"

#include <cmath>
#include <numeric>

#include "linalg/decompositions.h"
#include "runtime/error.h"
#include "runtime/parallel.h"

namespace pgc::soft {
namespace {

[[noreturn]] void throw_not_positive_definite() {
  throw Error(ErrorCode::invalid_parameter, "covariance matrix of the model is not positive definite");
}

double compute_diagonal_whitening(std::span<const double> variances, double* scales) {
  double log_determinant = 0;
  for (const double variance : variances) {
    if (!(variance > 0)) throw_not_positive_definite();
    *scales++ = 1 / std::sqrt(variance);
    log_determinant += std::log(variance);
  }
  return log_determinant;
}

double compute_full_whitening(const double* covariance, const double* center, size_t dims, double* whitening,
                              double* shifts) {
  std::copy_n(covariance, dims * dims, whitening);
  const std::optional<double> log_determinant = factor_cholesky_in_place(whitening, dims);
  if (!log_determinant) throw_not_positive_definite();
  invert_lower_triangular_in_place(whitening, dims);
  for (size_t i = 0; i < dims; ++i)
    shifts[i] = std::inner_product(center, center + i + 1, whitening + i * dims, 0.0);
  return *log_determinant;
}

// precision = transpose(whitening) * whitening
void compute_precision(const double* whitening, size_t dims, double* precision) {
  std::fill_n(precision, dims * dims, 0.0);
  for_each_index({0, dims}, dims * dims, [&](size_t l) {
    const double* row = whitening + l * dims;
    for (size_t i = 0; i <= l; ++i) {
      for (size_t j = 0; j <= l; ++j) precision[i * dims + j] += row[i] * row[j];
    }
  });
}

}  // namespace

CostCoefficients compute_distance_coefficients(const FeatureLayout& layout,
                                               const ClusterParameters& parameters) {
  const size_t cluster_count = parameters.get_cluster_count();
  CostCoefficients coefficients;
  coefficients.bases.assign(cluster_count, 0.0);
  coefficients.level_costs = Matrix(cluster_count, layout.get_slot_count(), 0.0);
  if (layout.has_missing_values)
    coefficients.missing_corrections = Matrix(cluster_count, layout.get_numeric_dims(), 0.0);
  for_each_index({0, cluster_count}, 4 * layout.get_slot_count(), [&](size_t c) {
    const double* frequencies = parameters.frequencies[c];
    for (size_t q = 0; q < layout.get_category_count(); ++q) {
      const auto [begin, end] = layout.get_level_range(q);
      const double scale =
          layout.space.categories[q].mismatch_distance * layout.space.categories[q].mismatch_distance / 2;
      const double unmatched_cost =
          1 + std::inner_product(frequencies + begin, frequencies + end, frequencies + begin, 0.0);
      for (size_t l = begin; l < end; ++l)
        coefficients.level_costs[c][l] = scale * std::max(0.0, unmatched_cost - 2 * frequencies[l]);
      coefficients.level_costs[c][layout.get_unseen_slot(q)] = scale * unmatched_cost;
    }
  });
  return coefficients;
}

CostCoefficients compute_covariance_coefficients(const FeatureLayout& layout,
                                                 const ClusterParameters& parameters) {
  const size_t cluster_count = parameters.get_cluster_count();
  const size_t dims = layout.continuous_dims;
  const bool is_full = layout.form == CovarianceForm::full;
  CostCoefficients coefficients;
  coefficients.bases.resize(cluster_count);
  coefficients.whitening_factors = Matrix(cluster_count, layout.get_covariance_size());
  coefficients.shifts = Matrix(cluster_count, is_full ? dims : 0);
  coefficients.precisions = Matrix(cluster_count, is_full && layout.has_missing_values ? dims * dims : 0);
  parallel_for(cluster_count, is_full ? dims * dims * dims : 64 * dims, [&](size_t c) {
    coefficients.bases[c] =
        is_full ? compute_full_whitening(parameters.covariances[c], parameters.centers[c], dims,
                                         coefficients.whitening_factors[c], coefficients.shifts[c])
                : compute_diagonal_whitening(parameters.covariances.get_row(c),
                                             coefficients.whitening_factors[c]);
    if (coefficients.precisions.column_count() > 0)
      compute_precision(coefficients.whitening_factors[c], dims, coefficients.precisions[c]);
  });
  return coefficients;
}

}  // namespace pgc::soft
