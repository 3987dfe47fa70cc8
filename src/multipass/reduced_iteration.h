// A method's DistributedIteration, extended to a ReducedState. The reduction stays that of the sample.
#pragma once

#include "methods/capabilities/distributed_iteration.h"

namespace pgc {

// The statistics of a ReducedState are those of its inner state, then for each component the sums of its
// unreduced numeric coordinates and its weight. Any other state is passed through.
class ReducedIteration final : public DistributedIteration {
 public:
  ReducedIteration(const DistributedIteration& inner, size_t numeric_dims)
      : inner_(inner), numeric_dims_(numeric_dims) {}

  size_t get_statistics_size(const FittedState& current) const override;
  void accumulate_statistics(const FittedState& current, const Points& points,
                             std::span<const int32_t> labels, ReproducibleSums& statistics) const override;
  FitResult update_state(const FittedState& current, std::span<const double> statistics,
                         const Encoding& encoding) const override;
  FitResult extrapolate_state(const FittedState& current, std::span<const double> statistics,
                              const Encoding& encoding) const override;
  void validate_state(const FittedState& updated) const override;

 private:
  const DistributedIteration& inner_;
  size_t numeric_dims_;
};

}  // namespace pgc
