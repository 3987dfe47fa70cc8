// The fitted state of k-means: the centers. A row is assigned to the nearest one, after adding each
// center's price to its cost if the sizes were constrained.
#pragma once

#include "methods/capabilities/decision_function.h"
#include "methods/capabilities/distributed_iteration.h"
#include "methods/kmeans/lloyd.h"
#include "methods/kmeans/wide/quantized_center_index.h"

namespace pgc::kmeans {

class KMeansState final : public FittedState, private DecisionFunction {
 public:
  KMeansState(Matrix centers, MetricSpace space, Buffer<double> prices = {});

  const Matrix& get_centers() const { return centers_; }
  double compute_distance(const double* point, int32_t component) const override {
    return space_.to_distance(compute_cost(point, component));
  }
  double compute_cost(const double* point, int32_t component) const {
    return index_.compute_cost(point, component, centers_);
  }

  size_t get_component_count() const override { return centers_.row_count(); }
  size_t estimate_predict_cost() const override { return index_.estimate_query_cost(); }
  int32_t predict_label(const double* point) const override { return index_.find_nearest(point).index; }
  bool has_batch_prediction() const override { return quantized_index_.has_value(); }
  void predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const override;
  size_t estimate_batch_cost() const override;
  std::span<const double> get_center_prices() const override { return prices_; }
  Json save() const override;
  const DecisionFunction* get_decision_function() const override { return this; }

 private:
  void compute_costs(const double* point, double* costs) const override;
  CostTerms build_cost_terms() const override;

  Matrix centers_;
  MetricSpace space_;
  Buffer<double> prices_;
  CenterIndex index_;
  std::optional<QuantizedCenterIndex> quantized_index_;
};

// The inverse of KMeansState::save.
std::unique_ptr<FittedState> load_kmeans_state(JsonView saved, const MetricSpace& space);

FitResult make_unlabeled_result(const Matrix& centers, const MetricSpace& space, double total_cost);
// Removes the empty clusters and moves the labels out of `partition`.
FitResult make_fit_result(Partition& partition, const LloydResult& result);

// A Lloyd iteration as additive statistics: the ClusterSums values, then the objective. Medians have no
// additive form.
class DistributedLloyd final : public DistributedIteration {
 public:
  explicit DistributedLloyd(bool can_extrapolate) : can_extrapolate_(can_extrapolate) {}

  size_t get_statistics_size(const FittedState& current) const override;
  void accumulate_statistics(const FittedState& current, const Points& points,
                             std::span<const int32_t> labels, ReproducibleSums& summary) const override;
  FitResult update_state(const FittedState& current, std::span<const double> summary,
                         const Encoding& encoding) const override;
  FitResult extrapolate_state(const FittedState& current, std::span<const double> summary,
                              const Encoding& encoding) const override;
  bool can_extrapolate() const override { return can_extrapolate_; }
  void validate_state(const FittedState& updated) const override;

 private:
  bool can_extrapolate_;
};

}  // namespace pgc::kmeans
