// The base class of the fitted states of the five soft methods.
#pragma once

#include <memory>

#include "methods/capabilities/decision_function.h"
#include "methods/capabilities/membership_predictor.h"
#include "methods/method.h"
#include "methods/soft/cost_coefficients.h"
#include "methods/soft/kernels/kernels.h"

namespace pgc::soft {

inline constexpr std::string_view kReduceFuzzinessHint =
    "Decrease \"fuzziness\" (for example, to 1.2) or \"k\", or use cluster.em.";

class SoftState : public FittedState, public MembershipPredictor, private DecisionFunction {
 public:
  using Pointer = std::unique_ptr<SoftState>;

  const FeatureLayout& get_layout() const { return *layout_; }
  const ClusterParameters& get_parameters() const { return parameters_; }
  const CostCoefficients& get_cost_coefficients() const { return coefficients_; }
  const MembershipRule& get_membership_rule() const { return rule_; }

  size_t get_component_count() const final { return parameters_.get_cluster_count(); }
  size_t estimate_predict_cost() const final {
    return 64 + 8 * get_component_count() * get_layout().estimate_cycles();
  }
  int32_t predict_label(const double* point) const final;
  // Distance to the center of `component`, over the coordinates that are not missing.
  double compute_distance(const double* point, int32_t component) const final;

  const MembershipPredictor* get_membership_predictor() const final { return this; }
  void predict_memberships(const double* points, size_t point_count, double* memberships,
                           int32_t* labels) const final;
  size_t estimate_membership_cost() const final;
  std::optional<double> get_fuzziness() const final;
  const DecisionFunction* get_decision_function() const final { return this; }

  // The JSON member under which save() writes ClusterParameters::sizes, if the method has them.
  virtual std::string_view get_sizes_key() const { return "priors"; }

  // The maximization step. By default, the membership-weighted means, level frequencies and covariances.
  virtual ClusterParameters update_parameters(const SufficientStatistics& statistics) const;
  // A state of the same type with `parameters`, which are first projected onto its constraints.
  virtual Pointer with_parameters(ClusterParameters parameters) const = 0;

  // The value that the iterations minimize, scaled so that a difference is either a relative change of the
  // objective or a change per row.
  virtual double compute_loss(const SufficientStatistics& statistics) const;
  // Whether no iteration can increase the loss.
  virtual bool is_monotone() const { return true; }
  // Added to the loss when comparing fits to `point_count` points, to offset the gain from degenerate
  // clusters.
  virtual double compute_penalty(size_t /*point_count*/) const { return 0; }
  // Whether update_parameters() reads SufficientStatistics::get_cost_sum.
  virtual bool requires_cost_sums() const { return false; }
  // The part of the objective of `points` in `range` that does not depend on the parameters.
  virtual double compute_constant_objective(const Points& /*points*/, IndexRange /*range*/) const {
    return 0;
  }

  // Adds the method's statistics and notices to `fit`.
  virtual void add_statistics(const SufficientStatistics& statistics, const Encoding& encoding,
                              FitResult& fit) const = 0;

  // Loss + penalty at the end of the fit, for choosing among restarts.
  double get_penalized_loss() const { return penalized_loss_; }
  void set_penalized_loss(double penalized_loss) { penalized_loss_ = penalized_loss; }

 protected:
  using CoefficientFactory = std::function<CostCoefficients(const FeatureLayout&, const ClusterParameters&)>;
  SoftState(std::shared_ptr<const FeatureLayout> layout, ClusterParameters parameters,
            const CoefficientFactory& compute_coefficients, MembershipRule rule);

  // Throws if the model cannot predict a cluster for `point`.
  virtual void validate_point(const double* /*point*/) const {}
  const std::shared_ptr<const FeatureLayout>& get_shared_layout() const { return layout_; }
  // Adds a notice if two clusters nearly coincide. For spherical clusters, the cost sums in `statistics` must
  // be sums of squared distances.
  void add_coincidence_notice(const SufficientStatistics& statistics, std::string_view hint,
                              FitResult& fit) const;

 private:
  void compute_costs(const double* point, double* costs) const final;
  CostTerms build_cost_terms() const final;
  bool is_coincident(const SufficientStatistics& statistics, size_t a, size_t b) const;

  std::shared_ptr<const FeatureLayout> layout_;
  ClusterParameters parameters_;
  CostCoefficients coefficients_;
  MembershipRule rule_;
  // Per cluster and category, the sum of the squared level frequencies.
  Matrix frequency_squared_norms_;
  double penalized_loss_ = 0;
};

}  // namespace pgc::soft
