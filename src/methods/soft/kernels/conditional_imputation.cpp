#include "methods/soft/kernels/conditional_imputation.h"

#include <cmath>
#include <numeric>

#include "linalg/decompositions.h"
#include "preprocessing/table_statistics.h"

namespace pgc::soft {

void ConditionalImputer::find_missing(const FeatureLayout& layout, const double* points, size_t point_count) {
  rows_.clear();
  missing_dims_.clear();
  for (size_t i = 0; i < point_count; ++i) {
    const double* point = points + i * layout.space.dims();
    if (is_complete(point, layout.get_numeric_dims())) continue;
    IncompleteRow row{point, i, {missing_dims_.size(), 0}, 0, 0};
    for (size_t j = 0; j < layout.get_numeric_dims(); ++j) {
      if (!std::isnan(point[j])) continue;
      missing_dims_.push_back(j);
      row.continuous_count += j < layout.continuous_dims ? 1 : 0;
    }
    row.missing.end = missing_dims_.size();
    rows_.push_back(row);
  }
}

void ConditionalImputer::impute_from_center(const IncompleteRow& row, const double* center,
                                            ColumnView tile) const {
  for (size_t m = row.missing.begin; m < row.missing.end; ++m)
    tile[missing_dims_[m]][row.index] = center[missing_dims_[m]];
}

// With precision P, missing dimensions m and observed dimensions o, the differences d_m from the center have
// conditional mean -inverse(P_mm) P_mo d_o and conditional covariance inverse(P_mm).
double ConditionalImputer::impute_by_regression(const SoftState& model, size_t c, const IncompleteRow& row,
                                                ColumnView tile) {
  const size_t dims = model.get_layout().continuous_dims;
  const size_t missing_count = row.continuous_count;
  const uint32_t* missing = &missing_dims_[row.missing.begin];
  const double* center = model.get_parameters().centers[c];
  const double* precision = model.get_cost_coefficients().precisions[c];
  inverse_factor_.resize(missing_count * missing_count);
  scratch_.resize(dims + missing_count);
  double* differences = scratch_.data();
  double* cross_terms = differences + dims;
  poller_.add_cost(missing_count * (dims + missing_count * missing_count) + 64);

  for (size_t j = 0; j < dims; ++j) differences[j] = row.point[j] - center[j];
  for (size_t a = 0; a < missing_count; ++a) differences[missing[a]] = 0;
  for (size_t a = 0; a < missing_count; ++a) {
    const double* precision_row = precision + missing[a] * dims;
    cross_terms[a] = std::inner_product(differences, differences + dims, precision_row, 0.0);
    for (size_t b = 0; b <= a; ++b) inverse_factor_[a * missing_count + b] = precision_row[missing[b]];
  }
  const std::optional<double> log_determinant =
      factor_cholesky_in_place(inverse_factor_.data(), missing_count);
  if (!log_determinant)
    throw Error(ErrorCode::out_of_range, "could not marginalize a nearly singular covariance matrix",
                "Use covariance => 'diagonal'.");
  invert_lower_triangular_in_place(inverse_factor_.data(), missing_count);
  for (size_t a = 0; a < missing_count; ++a) {
    const double* inverse_row = &inverse_factor_[a * missing_count];
    const double whitened = std::inner_product(inverse_row, inverse_row + a + 1, cross_terms, 0.0);
    for (size_t b = 0; b <= a; ++b) tile[missing[b]][row.index] -= whitened * inverse_row[b];
  }
  return *log_determinant;
}

void ConditionalImputer::impute_for_cost(const SoftState& model, size_t c, ColumnView tile) {
  const bool is_correlated = model.get_layout().form == CovarianceForm::full;
  for (IncompleteRow& row : rows_) {
    impute_from_center(row, model.get_parameters().centers[c], tile);
    row.missing_correction =
        is_correlated && row.continuous_count > 0 ? -impute_by_regression(model, c, row, tile) : 0;
    for (size_t m = row.missing.begin; m < row.missing.end; ++m)
      row.missing_correction += model.get_cost_coefficients().missing_corrections[c][missing_dims_[m]];
  }
}

void ConditionalImputer::correct_costs(double* costs) const {
  for (const IncompleteRow& row : rows_) costs[row.index] -= row.missing_correction;
}

void ConditionalImputer::impute_and_add_covariance(const SoftState& model, size_t c, const IncompleteRow& row,
                                                   ColumnView tile, double weighted_membership,
                                                   double* second_moments) {
  const CovarianceForm form = model.get_layout().form;
  impute_from_center(row, model.get_parameters().centers[c], tile);
  if (form == CovarianceForm::spherical || weighted_membership == 0 || row.continuous_count == 0) return;
  const uint32_t* missing = &missing_dims_[row.missing.begin];
  if (form == CovarianceForm::diagonal) {
    for (size_t a = 0; a < row.continuous_count; ++a)
      second_moments[missing[a]] += weighted_membership * model.get_parameters().covariances[c][missing[a]];
    return;
  }
  impute_by_regression(model, c, row, tile);
  for (size_t l = 0; l < row.continuous_count; ++l) {
    const double* inverse_row = &inverse_factor_[l * row.continuous_count];
    for (size_t a = 0; a <= l; ++a) {
      double* moment_row = second_moments + missing[a] * (missing[a] + 1) / 2;
      for (size_t b = 0; b <= a; ++b)
        moment_row[missing[b]] += weighted_membership * inverse_row[a] * inverse_row[b];
    }
  }
}

void ConditionalImputer::impute_for_moments(const SoftState& model, size_t c, ColumnView tile,
                                            const double* weighted_memberships, double* second_moments) {
  for (const IncompleteRow& row : rows_)
    impute_and_add_covariance(model, c, row, tile, weighted_memberships[row.index], second_moments);
}

void ConditionalImputer::impute_row_for_moments(const SoftState& model, size_t c, ColumnView tile,
                                                size_t row_index, double weighted_membership,
                                                double* second_moments) {
  const IncompleteRow* row = std::ranges::lower_bound(rows_, row_index, {}, &IncompleteRow::index);
  if (row != rows_.end() && row->index == row_index)
    impute_and_add_covariance(model, c, *row, tile, weighted_membership, second_moments);
}

}  // namespace pgc::soft
