// The fit procedure of all soft methods: evaluate several initializations on a sample, then refine the best
// on successively larger samples and finally on all points.
#pragma once

#include "methods/capabilities/distributed_iteration.h"
#include "methods/soft/alternating_optimization.h"
#include "methods/soft/initialization/candidate_search.h"

namespace pgc::soft {

class SoftMethod : public Method, public DistributedIteration {
 public:
  const DistributedIteration* get_distributed_iteration() const final { return this; }
  bool is_better(const FitResult& a, const FitResult& b) const final;
  size_t estimate_bytes(InputView input, size_t k) const final;
  FitResult fit(InputView input, const FitContext& context) const final;

  size_t get_statistics_size(const FittedState& current) const final;
  void accumulate_statistics(const FittedState& current, const Points& points,
                             std::span<const int32_t> labels, ReproducibleSums& statistics) const final;
  FitResult update_state(const FittedState& current, std::span<const double> statistics,
                         const Encoding& encoding) const final;
  void validate_state(const FittedState& updated) const final;

 protected:
  SoftMethod(OptionReader& options, MethodCapabilities capabilities) : Method(options, capabilities) {
    capabilities_.center_statistic = CenterStatistic::weighted_mean;
  }

  virtual CovarianceForm get_covariance_form() const = 0;
  virtual StateFactory create_state_factory(const Encoding& encoding, const Points& sample,
                                            const Points& all_points) const = 0;
  // The state from which the iterations that count toward max_iterations start.
  virtual SoftState::Pointer initialize_state(const Points& points, const FitContext& context) const;

  // Throws if `space` has too many numeric dimensions for the covariance form.
  FeatureLayout make_layout(const MetricSpace& space, size_t count_dims = 0) const;
  OptimizationOptions get_default_optimization_options(const Points& points) const;
};

}  // namespace pgc::soft
