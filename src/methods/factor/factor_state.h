// The fitted state of Q-factor analysis. A row's loading on a factor is its correlation, across the features,
// with the factor's direction.
#pragma once

#include "methods/capabilities/membership_predictor.h"
#include "methods/method.h"

namespace pgc::factor {

// Writes `point` centered on its own mean and scaled to unit length, or zeros if its coordinates are equal.
void standardize_row(const double* point, size_t dims, double* out);

class FactorState final : public FittedState, public MembershipPredictor {
 public:
  // One row for each factor: a unit vector, or zeros if no training row had different coordinates.
  explicit FactorState(Matrix directions);

  // `scratch` holds as many values as a point.
  void compute_loadings(const double* point, double* scratch, double* loadings) const;
  // The factor with the greatest absolute loading. If there are several and all are 0, kNoise.
  int32_t select_factor(const double* loadings) const;
  // The sine of the angle between a standardized row and a factor.
  static double to_distance(double loading);

  size_t get_component_count() const override { return directions_.row_count(); }
  int32_t predict_label(const double* point) const override;
  double compute_distance(const double* point, int32_t component) const override;
  std::optional<double> compute_strength(const double* point) const override;
  size_t estimate_predict_cost() const override { return 128 + get_dims() * (8 + get_component_count()); }
  Json save() const override { return std::move(Json::make_object().set("directions", directions_)); }

  const MembershipPredictor* get_membership_predictor() const override { return this; }
  void predict_memberships(const double* points, size_t point_count, double* memberships,
                           int32_t* labels) const override;
  size_t estimate_membership_cost() const override { return estimate_predict_cost(); }
  std::optional<double> get_fuzziness() const override { return 1; }

 private:
  size_t get_dims() const { return directions_.column_count(); }

  Matrix directions_;
  Matrix transposed_directions_;
};

}  // namespace pgc::factor
