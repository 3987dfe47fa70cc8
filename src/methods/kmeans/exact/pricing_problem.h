// The pricing problem of column generation: finds the subsets of a few dozen points (the candidate clusters)
// whose reduced cost under the dual values is below a threshold.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "methods/kmeans/exact/exact.h"

namespace pgc::kmeans {

// A bit mask with one bit per point.
using Subset = uint64_t;

// The dual value of each point's covering constraint, followed by that of the cluster count constraint.
using Duals = std::array<double, kMaxExactPoints + 1>;

// Counts solver steps. add_steps() throws above kMaxStepCount, which corresponds to several seconds.
class StepLimit {
 public:
  void add_steps(size_t step_count);

 private:
  size_t step_count_ = 0;
  InterruptPoller poller_;
};

class PricingProblem {
 public:
  // Costs are sums of squares divided by `cost_unit`.
  PricingProblem(const Points& points, double cost_unit, StepLimit& step_limit);

  size_t get_point_count() const { return point_count_; }
  double get_weight(size_t a) const { return weights_[a]; }
  double get_pair_cost(size_t a, size_t b) const { return pair_costs_[a][b]; }
  // The sum of the pair costs between point `a` and the members of `subset`.
  double sum_pair_costs(size_t a, Subset subset) const;
  double compute_cost(Subset subset) const;
  // The cost of `subset` minus the duals of its points and of the cluster count constraint.
  double compute_reduced_cost(Subset subset, const Duals& duals) const;

  // Local search: adds or removes single points while that lowers the reduced cost.
  Subset improve_subset(Subset subset, const Duals& duals) const;
  // Calls `visit` for every subset whose reduced cost is below `threshold`, until it returns false.
  void enumerate_columns(double threshold, const Duals& duals,
                         const std::function<bool(Subset)>& visit) const;

 private:
  using PointValues = std::array<double, kMaxExactPoints>;
  class Enumeration;

  size_t point_count_;
  PointValues weights_{};
  // A subset's cost is the sum of these values over its pairs, divided by its weight.
  std::array<PointValues, kMaxExactPoints> pair_costs_{};
  StepLimit& step_limit_;
};

}  // namespace pgc::kmeans
