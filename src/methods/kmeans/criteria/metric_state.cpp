#include "methods/kmeans/criteria/metric_state.h"

#include <cmath>

#include "linalg/linear_combination.h"
#include "linalg/matrix_products.h"
#include "runtime/limits.h"

namespace pgc::kmeans {
namespace {

using MappedPoint = std::array<double, limits::kMaxCovarianceFeatures>;

}  // namespace

MetricState::MetricState(Matrix centers, Matrix factor)
    : centers_(std::move(centers)),
      factor_(std::move(factor)),
      transposed_factor_(transpose_matrix(factor_)),
      mapped_centers_(multiply_matrices(centers_, transposed_factor_)),
      index_(mapped_centers_, {.numeric_dims = get_dims()}) {}

void MetricState::map_point(const double* point, double* mapped) const {
  compute_linear_combination(transposed_factor_[0], get_dims(), {point, get_dims()}, get_dims(), mapped);
}

int32_t MetricState::predict_label(const double* point) const {
  MappedPoint mapped;
  map_point(point, mapped.data());
  return index_.find_nearest(mapped.data()).index;
}

double MetricState::compute_distance(const double* point, int32_t component) const {
  MappedPoint mapped;
  map_point(point, mapped.data());
  return std::sqrt(index_.compute_cost(mapped.data(), component, mapped_centers_));
}

void MetricState::compute_costs(const double* point, double* costs) const {
  MappedPoint mapped;
  map_point(point, mapped.data());
  for (size_t c = 0; c < get_component_count(); ++c)
    costs[c] = index_.compute_cost(mapped.data(), c, mapped_centers_);
}

CostTerms MetricState::build_cost_terms() const {
  CostTerms terms = make_point_cost_terms({.numeric_dims = get_dims()}, centers_);
  terms.whitening_factors = Matrix(0, factor_.get_values().size());
  for_each_index({0, get_component_count()}, factor_.get_values().size(),
                 [&](size_t) { terms.whitening_factors.add_row(factor_[0]); });
  return terms;
}

std::unique_ptr<FittedState> load_metric_state(JsonView saved, size_t dims) {
  // With coordinates of up to limits::kMaxMagnitude, this keeps the squared distances finite.
  constexpr double kMaxFactor = 1e50;
  Matrix factor = saved["factor"].get_matrix(dims, dims, dims);
  for (size_t i = 0; i < dims; ++i) {
    for (size_t j = 0; j < dims; ++j) {
      if (std::abs(factor[i][j]) > (j <= i ? kMaxFactor : 0))
        saved["factor"].throw_invalid(concat("a lower triangular matrix of magnitudes up to ", kMaxFactor));
    }
  }
  Matrix centers = saved["centers"].get_matrix(1, limits::kMaxClusters, dims);
  validate_center_count(centers.row_count(), dims);
  return std::make_unique<MetricState>(std::move(centers), std::move(factor));
}

}  // namespace pgc::kmeans
