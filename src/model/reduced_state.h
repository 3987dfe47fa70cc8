// The state of a method that was fitted on reduced points. It reduces each point that it receives, so a Model
// and its users see only the points of the model's Encoding. Its distances are between reduced points.
#pragma once

#include "methods/capabilities/density_estimator.h"
#include "methods/capabilities/membership_predictor.h"
#include "methods/method.h"
#include "preprocessing/reduction/packed_points.h"
#include "preprocessing/reduction/reduction.h"

namespace pgc {

class ReducedState final : public FittedState, private MembershipPredictor, private DensityEstimator {
 public:
  struct Parameters {
    std::shared_ptr<const Reduction> reduction;
    // An outlier of the reduction is noise.
    bool rejects_outliers = false;
    // If the inner state has a StoredHierarchy, the unreduced form of its points.
    std::shared_ptr<const PackedPoints> hierarchy_points = nullptr;
  };

  ReducedState(Parameters parameters, std::unique_ptr<FittedState> inner)
      : parameters_(std::move(parameters)), inner_(std::move(inner)) {}

  const Parameters& get_parameters() const { return parameters_; }
  const Reduction& get_reduction() const { return *parameters_.reduction; }
  // Takes reduced points.
  const FittedState& get_inner_state() const { return *inner_; }

  Reduction::Result reduce_point(const double* point) const {
    return get_reduction().reduce_points(point, 1);
  }
  // Whether the point is noise whatever the inner state predicts.
  bool is_rejected(const Reduction::Result& reduced, size_t index = 0) const {
    return parameters_.rejects_outliers && reduced.are_outliers[index];
  }
  // predict() for a point that is already reduced.
  Prediction predict_reduced(const Reduction::Result& reduced, size_t index) const;

  size_t get_component_count() const override { return inner_->get_component_count(); }
  int32_t predict_label(const double* point) const override;
  Prediction predict(const double* point) const override;
  double compute_distance(const double* point, int32_t component) const override;
  size_t estimate_predict_cost() const override;
  void predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const override;
  size_t estimate_batch_cost() const override;
  bool has_batch_prediction() const override { return true; }
  Json save() const override;

  std::span<const double> get_center_prices() const override { return inner_->get_center_prices(); }
  const MembershipPredictor* get_membership_predictor() const override;
  const DensityEstimator* get_density_estimator() const override;
  const ReducedState* get_reduced_state() const override { return this; }

 private:
  void predict_memberships(const double* points, size_t point_count, double* memberships,
                           int32_t* labels) const override;
  size_t estimate_membership_cost() const override { return estimate_batch_cost(); }
  std::optional<double> get_fuzziness() const override;
  double compute_log_density(const double* point) const override;

  Parameters parameters_;
  std::unique_ptr<FittedState> inner_;
};

// Replaces the state of `fit` with a ReducedState, and removes the results that refer to the components.
void wrap_reduced_state(ReducedState::Parameters parameters, FitResult& fit);

// Converts a fit of `reduced` to a fit of `dataset`, whose centers are those of the unreduced points.
FitResult lift_reduced_fit(const Method& method, const Dataset& dataset, const ReducedDataset& reduced,
                           FitResult fit);

// Calls fit(const Dataset&) on the points of `dataset.reduced`, which is not null, and lifts its result.
template <class Fit>
FitResult fit_reduced(const Method& method, const Dataset& dataset, const Fit& fit) {
  return lift_reduced_fit(method, dataset, *dataset.reduced, fit(dataset.reduced->dataset));
}

// The same for a method with DensityParameters. See DensityParameters::refit for `previous_statistics`.
FitResult fit_reduced_density(const Method& method, const Dataset& dataset, JsonView previous_statistics);

// Method::load, for a state that may be a ReducedState.
std::unique_ptr<FittedState> load_state(const Method& method, JsonView saved, const Encoding& encoding);

}  // namespace pgc
