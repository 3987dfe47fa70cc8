#include "methods/soft/c_means_state.h"

#include "methods/soft/expectation_step.h"

namespace pgc::soft {

CMeansState::CMeansState(std::shared_ptr<const FeatureLayout> layout, ClusterParameters parameters,
                         double fuzziness)
    : SoftState(std::move(layout), std::move(parameters), compute_distance_coefficients,
                {MembershipRule::Kind::fuzzy, fuzziness}) {}

SoftState::Pointer CMeansState::with_parameters(ClusterParameters parameters) const {
  normalize_centers(get_layout(), parameters);
  parameters.sizes = Matrix(parameters.get_cluster_count(), 0);
  return std::make_unique<CMeansState>(get_shared_layout(), std::move(parameters),
                                       get_membership_rule().fuzziness);
}

void CMeansState::add_statistics(const SufficientStatistics& statistics, const Encoding& /*encoding*/,
                                 FitResult& fit) const {
  add_coincidence_notice(statistics, kReduceFuzzinessHint, fit);
}

ClusterParameters initialize_covariances(Initialization initialization, const Points& points,
                                         const FeatureLayout& layout, std::optional<double> fuzziness) {
  auto spherical_layout = std::make_shared<FeatureLayout>(layout.space, CovarianceForm::spherical);
  spherical_layout->has_missing_values = layout.has_missing_values;
  const CMeansState model(std::move(spherical_layout), std::move(initialization.parameters),
                          fuzziness.value_or(2));
  const bool has_initial_labels = !initialization.labels.empty();
  if (!has_initial_labels && !fuzziness) {
    initialization.labels.resize(points.size());
    run_expectation_step(model, points, {.with_moments = false, .labels = initialization.labels.data()});
  }
  const Buffer<double> sums = run_expectation_step(
      model, points,
      {.fixed_labels = initialization.labels.empty() ? nullptr : initialization.labels.data(),
       .layout = &layout});
  ClusterParameters parameters = run_maximization_step(
      layout, model.get_parameters(), SufficientStatistics(layout, sums), CenterUpdate::keep);
  // Shrink toward the pooled covariance: a covariance that starts singular would stay singular.
  if (has_initial_labels) pool_covariances(parameters, 0.1);
  return parameters;
}

}  // namespace pgc::soft
