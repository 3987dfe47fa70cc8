// The DecisionFunction of the soft methods.
#include <cmath>

#include "methods/soft/kernels/tile.h"

namespace pgc::soft {

void SoftState::compute_costs(const double* point, double* costs) const {
  Tile tile(*this, 1, Tile::Mode::scoring);
  tile.compute_costs(point, nullptr, 1);
  for (size_t c = 0; c < get_component_count(); ++c)
    costs[c] = tile.get_cost(c, 0) / (rule_.kind == MembershipRule::Kind::possibilistic ? rule_.etas[c] : 1);
}

CostTerms SoftState::build_cost_terms() const {
  const FeatureLayout& layout = get_layout();
  const size_t cluster_count = get_component_count();
  CostTerms terms(layout.space, parameters_.centers, [&](size_t c, size_t category, int64_t level) {
    return coefficients_.level_costs[c][layout.get_slot(category, static_cast<double>(level))];
  });
  terms.bases = coefficients_.bases;
  terms.continuous_dims = layout.continuous_dims;
  terms.count_slopes = coefficients_.poisson_coefficients;
  if (rule_.kind == MembershipRule::Kind::possibilistic) terms.divisors.append({rule_.etas, cluster_count});
  if (layout.form == CovarianceForm::diagonal) terms.scales = coefficients_.whitening_factors;
  if (layout.form == CovarianceForm::full) {
    terms.whitening_factors = coefficients_.whitening_factors;
    terms.precisions = coefficients_.precisions;
  }
  if (rule_.kind != MembershipRule::Kind::posterior) return terms;

  terms.offsets = Matrix(cluster_count, layout.get_numeric_dims(), 0.0);
  for_each_index({0, cluster_count}, 32 * layout.get_numeric_dims(), [&](size_t c) {
    for (size_t j = 0; j < layout.get_numeric_dims(); ++j) {
      if (j >= layout.continuous_dims) {
        terms.offsets[c][j] = coefficients_.poisson_bases[c][j - layout.continuous_dims];
      } else if (layout.form == CovarianceForm::diagonal) {
        terms.offsets[c][j] = std::log(parameters_.covariances[c][j]);
      }
      terms.bases[c] -= terms.offsets[c][j];
    }
  });
  return terms;
}

}  // namespace pgc::soft
