// The fitted state of k-means under a learned metric: a row is assigned to the center c that minimizes
// |factor (row - c)|.
#pragma once

#include "methods/capabilities/decision_function.h"
#include "methods/method.h"
#include "neighbors/center_index.h"

namespace pgc::kmeans {

class MetricState final : public FittedState, public DecisionFunction {
 public:
  // `factor` is lower triangular.
  MetricState(Matrix centers, Matrix factor);

  // Writes the product of the factor and `point`.
  void map_point(const double* point, double* mapped) const;

  size_t get_component_count() const override { return centers_.row_count(); }
  size_t estimate_predict_cost() const override {
    return 32 + factor_.get_values().size() / 2 + index_.estimate_query_cost();
  }
  int32_t predict_label(const double* point) const override;
  double compute_distance(const double* point, int32_t component) const override;
  Json save() const override {
    return std::move(Json::make_object().set("centers", centers_).set("factor", factor_));
  }

  const DecisionFunction* get_decision_function() const override { return this; }
  void compute_costs(const double* point, double* costs) const override;
  CostTerms build_cost_terms() const override;

 private:
  size_t get_dims() const { return factor_.row_count(); }

  Matrix centers_;
  Matrix factor_;
  Matrix transposed_factor_;
  Matrix mapped_centers_;
  CenterIndex index_;
};

// The inverse of MetricState::save.
std::unique_ptr<FittedState> load_metric_state(JsonView saved, size_t dims);

}  // namespace pgc::kmeans
