// Compares one point with every cluster of a model, whatever its method: by the model's DecisionFunction, by
// the nearest stored row of each cluster, or else by FittedState::compute_distance.
#pragma once

#include "methods/capabilities/decision_function.h"
#include "model/model.h"

namespace pgc::report {

// Not thread-safe. Its functions take points of the model's Encoding, and reduce them if the model does.
class ClusterCosts {
 public:
  // Throws if the model has no state.
  explicit ClusterCosts(const Model& model);

  // cluster.distances: the distance of FittedState::predict to each cluster, indexed by cluster number - 1.
  // NaN for an unused number.
  Buffer<double> compute_distances(const double* point) const;

  // Indexed by component: the cost of the DecisionFunction, the reduced distance to the nearest stored row,
  // or the distance.
  Buffer<double> compute_costs(const double* point) const;
  // The terms of those costs, or null in the last case. If the model has stored rows, they are valid only for
  // `point` and until the next call.
  const CostTerms* find_cost_terms(const double* point);
  bool has_decision_function() const { return state_.get_decision_function() != nullptr; }

 private:
  struct NearestRows {
    // Indexed by component; infinite if it has no stored row.
    Buffer<double> reduced_distances;
    Buffer<uint32_t> indices;
  };

  // The space in which costs are computed, and `point` in it.
  const MetricSpace& get_space() const;
  Buffer<double> reduce_point(const double* point) const;
  NearestRows find_nearest_rows(const double* point) const;

  const Model& model_;
  const ReducedState* reduced_state_;
  // The inner state of a ReducedState.
  const FittedState& state_;
  std::optional<CostTerms> terms_;
};

}  // namespace pgc::report
