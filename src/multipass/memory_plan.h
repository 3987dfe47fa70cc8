// How a multipass fit divides the memory budget between its model and its sample.
//
// A pass is normally a SQL aggregate, whose state PostgreSQL copies several times. If that leaves too little
// memory, the pass is local: the rows are streamed into one state in this process.
#pragma once

#include "model/model.h"
#include "table/feature_table.h"

namespace pgc {

// With fewer sampled rows per cluster, the fit of the sample is noticeably worse than a fit of all rows.
inline constexpr size_t kTargetRowsPerCluster = 256;

struct SampleSize {
  size_t row_count = 0;
  bool is_local = false;
};

// For a sampling aggregate. Smaller if `is_remote`, because each shard sends that many rows. Throws if the
// budget is too low for the minimum sample.
size_t compute_aggregate_sample_size(const MethodSpec& spec, size_t feature_count, bool is_remote);

class MemoryPlan {
 public:
  // `table` is the empty table of the sample. `spec` must outlive the plan.
  MemoryPlan(const MethodSpec& spec, const FeatureTable& table);

  // Whether the budget holds the model and the minimum sample.
  bool is_feasible() const;
  // A sentence for the detail of an error.
  std::string format_requirement() const;
  // Throws unless is_feasible().
  SampleSize select_sample_size(bool is_sharded) const;
  // The size to try after a local sample of `size` has exceeded the budget; empty if there is none.
  std::optional<SampleSize> reduce_sample_size(SampleSize size) const;

 private:
  size_t estimate_local_bytes(size_t row_count) const {
    return model_bytes_ + fixed_bytes_ + row_count * local_row_bytes_;
  }
  size_t get_min_row_count() const;
  // The method's own estimate for the minimum sample, which can exceed estimate_local_bytes().
  size_t estimate_min_fit_bytes() const;

  const Method& method_;
  bool is_float32_;
  size_t cluster_count_;
  size_t feature_count_;
  size_t model_bytes_;
  size_t local_row_bytes_;
  size_t fixed_bytes_;
};

// The memory of each process that runs the aggregate of a step.
size_t estimate_step_aggregate_bytes(const Model& model);
// Whether the budget is too low for the aggregate of a step.
bool requires_local_step(const Model& model);

// `error`, an out-of-memory error, with the remedies that apply to a fit that is already eligible for passes.
Error make_multipass_memory_error(const Error& error, std::string_view extra_detail = {});

}  // namespace pgc
