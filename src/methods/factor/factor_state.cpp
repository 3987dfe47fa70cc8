#include "methods/factor/factor_state.h"

#include <cmath>
#include <numeric>

#include "linalg/linear_combination.h"
#include "linalg/matrix_products.h"
#include "runtime/limits.h"

namespace pgc::factor {
namespace {

using FactorScratch = std::array<double, limits::kMaxCovarianceFeatures>;

}  // namespace

void standardize_row(const double* point, size_t dims, double* out) {
  const double mean = std::accumulate(point, point + dims, 0.0) / static_cast<double>(dims);
  double squared_norm = 0;
  for (size_t j = 0; j < dims; ++j) {
    out[j] = point[j] - mean;
    squared_norm += out[j] * out[j];
  }
  // Differences that are only rounding errors have no direction.
  const double factor = squared_norm > 1e-26 * mean * mean ? 1 / std::sqrt(squared_norm) : 0;
  for (size_t j = 0; j < dims; ++j) out[j] *= factor;
}

FactorState::FactorState(Matrix directions)
    : directions_(std::move(directions)), transposed_directions_(transpose_matrix(directions_)) {}

void FactorState::compute_loadings(const double* point, double* scratch, double* loadings) const {
  standardize_row(point, get_dims(), scratch);
  compute_linear_combination(transposed_directions_[0], get_component_count(), {scratch, get_dims()},
                             get_component_count(), loadings);
}

int32_t FactorState::select_factor(const double* loadings) const {
  const double* largest = std::ranges::max_element(loadings, loadings + get_component_count(), {},
                                                   [](double loading) { return std::abs(loading); });
  return *largest == 0 && get_component_count() > 1 ? kNoise : static_cast<int32_t>(largest - loadings);
}

double FactorState::to_distance(double loading) { return std::sqrt(std::max(0.0, 1 - loading * loading)); }

int32_t FactorState::predict_label(const double* point) const {
  int32_t label = kNoise;
  predict_memberships(point, 1, nullptr, &label);
  return label;
}

double FactorState::compute_distance(const double* point, int32_t component) const {
  if (component == kNoise) return NAN;
  FactorScratch scratch;
  FactorScratch loadings;
  compute_loadings(point, scratch.data(), loadings.data());
  return to_distance(loadings[component]);
}

std::optional<double> FactorState::compute_strength(const double* point) const {
  FactorScratch memberships;
  int32_t label = kNoise;
  predict_memberships(point, 1, memberships.data(), &label);
  return label == kNoise ? 0 : memberships[label];
}

void FactorState::predict_memberships(const double* points, size_t point_count, double* memberships,
                                      int32_t* labels) const {
  const size_t count = get_component_count();
  FactorScratch scratch;
  FactorScratch loadings;
  for (size_t i = 0; i < point_count; ++i) {
    compute_loadings(points + i * get_dims(), scratch.data(), loadings.data());
    if (labels != nullptr) labels[i] = select_factor(loadings.data());
    if (memberships == nullptr) continue;
    const double communality =
        std::inner_product(loadings.data(), loadings.data() + count, loadings.data(), 0.0);
    for (size_t c = 0; c < count; ++c) {
      memberships[i * count + c] = communality > 0 ? loadings[c] * loadings[c] / communality
                                   : count == 1    ? 1
                                                   : 0;
    }
  }
}

}  // namespace pgc::factor
