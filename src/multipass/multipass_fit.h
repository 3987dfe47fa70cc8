// Out-of-core fit: an initial fit on a sample, refined by a few passes over all rows.
#pragma once

#include "multipass/sample_aggregate.h"

namespace pgc {

// Executes passes locally or on shards. Each returns a serialized aggregate state, which is empty if there
// are no rows.
class PassExecutor {
 public:
  virtual bool is_sharded() const = 0;
  // An empty weighted table with the source's columns, all of known length.
  virtual FeatureTable make_table() = 0;
  // The same, but it stores floats if the columns allow that.
  virtual FeatureTable make_compact_table() { return make_table(); }
  virtual Buffer<char> run_sampling_pass(const SamplingPlan& plan) = 0;
  // Each process that runs the aggregate needs `state_bytes`.
  virtual Buffer<char> run_step_pass(std::string_view model_bytes, size_t state_bytes) = 0;
  // Adds all rows to `state` in this process. See memory_plan.h.
  virtual void run_local_pass(AggregateState& state) = 0;

 protected:
  ~PassExecutor() = default;
};

// Replaces the fit of the weighted sample. If it sets `is_final`, the passes over all rows only count them.
using SampleFitter = std::function<std::optional<Model>(FeatureTable sample, bool& is_final)>;

// The method must support DistributedIteration. Empty if no row could be fitted, or if
// `fit_sample` is set and returns no model.
std::optional<Model> fit_multipass(PassExecutor& executor, const std::shared_ptr<const MethodSpec>& spec,
                                   NoticeCollector& notices, const SampleFitter& fit_sample = {});

}  // namespace pgc
