// The capability of a Method to run one iteration as map-reduce, over batches of a scan or over shards.
#pragma once

#include <span>

#include "methods/method.h"

namespace pgc {

class ReproducibleSums;

class DistributedIteration {
 public:
  // The number of sufficient statistics. Those of disjoint point sets are merged by addition.
  virtual size_t get_statistics_size(const FittedState& current) const = 0;
  // Adds the terms of `points` to `statistics`. A point's terms depend only on that point, so the totals do
  // not depend on how the points are ordered or divided. `labels` are those that `current` predicts.
  virtual void accumulate_statistics(const FittedState& current, const Points& points,
                                     std::span<const int32_t> labels, ReproducibleSums& statistics) const = 0;
  // The next state, without labels. The objective is that of `current`, under which `statistics` were taken.
  virtual FitResult update_state(const FittedState& current, std::span<const double> statistics,
                                 const Encoding& encoding) const = 0;
  // The same, but the parameters may move beyond their optimum for `statistics` if that speeds up
  // convergence.
  virtual FitResult extrapolate_state(const FittedState& current, std::span<const double> statistics,
                                      const Encoding& encoding) const {
    return update_state(current, statistics, encoding);
  }
  virtual bool can_extrapolate() const { return false; }
  // Throws if Method::load would reject the saved form of `updated`, a result of update_state(). Statistics
  // can come from the user or another server, so they can produce parameters that are out of range.
  virtual void validate_state(const FittedState& updated) const = 0;

 protected:
  ~DistributedIteration() = default;
};

// Throws the error of JsonView::number for the member `name` unless all `values` are in the closed range.
void validate_range(std::string_view name, std::span<const double> values, double min_value,
                    double max_value);

}  // namespace pgc
