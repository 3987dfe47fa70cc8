// The capability of a FittedState that predicts the component of minimum cost, where the cost is a formula of
// the point and a few parameters. Ties go to the lowest component.
#pragma once

#include <functional>

#include "distance/metric_space.h"
#include "runtime/matrix.h"

namespace pgc {

// The cost of a point in component c is (bases[c] + the terms of its dimensions) / divisors[c]. The norm of
// `space` combines the terms, as it does in a reduced distance. A missing coordinate has no term.
//
// Every matrix has one row per component, or no values if it does not apply.
struct CostTerms {
  // `level` is -1 for an unseen value.
  using LevelCostFunction = std::function<double(size_t component, size_t category, int64_t level)>;

  // Uses the numeric columns of `component_centers`.
  CostTerms(MetricSpace point_space, const Matrix& component_centers,
            const LevelCostFunction& get_level_cost);

  size_t get_component_count() const { return centers.row_count(); }
  bool has_scales() const { return !scales.get_values().empty(); }
  bool has_whitening() const { return !whitening_factors.get_values().empty(); }
  double get_offset(size_t component, size_t dim) const {
    return offsets.get_values().empty() ? 0 : offsets[component][dim];
  }
  double get_divisor(size_t component) const { return divisors.empty() ? 1 : divisors[component]; }
  // The term of an unseen value, then that of each level.
  std::span<const double> get_level_costs(size_t component, size_t category) const {
    return level_costs.get_row(component).subspan(level_offsets[category],
                                                  space.categories[category].level_count + 1);
  }
  // NaN if `coordinate` or that of the center is missing. Not for the continuous dimensions if
  // has_whitening().
  double compute_term(size_t component, size_t dim, double coordinate) const;

  MetricSpace space;
  // A continuous dimension's term is offset + |(coordinate - center) * scale| to the power of the norm. The
  // other numeric dimensions are counts, whose term is offset + slope * coordinate.
  size_t continuous_dims;
  Matrix centers;
  Matrix scales = {};
  Matrix count_slopes = {};
  Matrix offsets = {};
  // Replaces the terms of the continuous dimensions with |W (point - center)|^2, for a row-major, lower
  // triangular W. If coordinates can be missing, `precisions` has W'W, and they are marginalized.
  Matrix whitening_factors = {};
  Matrix precisions = {};
  // NaN for a category in which the center has no value.
  Matrix level_costs;
  Buffer<size_t> level_offsets;
  Buffer<double> bases;
  Buffer<double> divisors;
};

// The terms of the reduced distances to `points`.
CostTerms make_point_cost_terms(const MetricSpace& space, const Matrix& points);

class DecisionFunction {
 public:
  // Writes one cost per component. If coordinates are missing, all costs may differ from those of the
  // CostTerms by the same constant.
  virtual void compute_costs(const double* point, double* costs) const = 0;
  virtual CostTerms build_cost_terms() const = 0;

 protected:
  ~DecisionFunction() = default;
};

}  // namespace pgc
