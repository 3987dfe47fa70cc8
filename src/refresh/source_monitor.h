// Compares the rows of a run with the last model and the last run, for the guard.
#pragma once

#include "model/drift.h"
#include "refresh/guard.h"
#include "refresh/run_baseline.h"

namespace pgc {

struct SourceChange {
  GuardFindings findings;
  // For the baseline of the next run, if the model is kept.
  std::vector<FeatureBaseline> features;
  // A category has disappeared, and an unseen one has appeared, since the last run.
  bool has_replaced_category = false;
  // The features that were constant in training and now vary in more than a few rows, or in many.
  Buffer<uint32_t> activated_features;
  bool has_restored_feature = false;
  // A fault that was accepted in an earlier run is gone: the rows fit the pre-fault model again.
  bool is_fault_reverted = false;
};

class SourceMonitor {
 public:
  // The models must outlive this object. `pre_fault_model` may be null.
  SourceMonitor(const Model& model, const Model* pre_fault_model);

  // `stored` holds the clusters of `rows` in the last run, and `predicted` those under the model.
  void add_batch(const FeatureTable& rows, std::span<const int32_t> stored,
                 std::span<const int32_t> predicted);
  // Reports a fault only if it has appeared abruptly since `baseline`, so that slow drift never stops a run.
  SourceChange compute_change(const RunBaseline& baseline) const;

 private:
  struct FeatureCounts {
    uint32_t feature_index;
    // For an active category, indexed by level. Empty for a feature that was constant.
    Buffer<bool> is_level_present;
    // The rows with a value that the model has not seen, and those of them that have changed cluster.
    size_t unseen_count = 0;
    size_t moved_count = 0;
  };

  const Model& model_;
  DriftAccumulator drift_;
  std::optional<DriftAccumulator> pre_fault_drift_;
  GuardFindings moves_;
  std::vector<FeatureCounts> counts_;
};

}  // namespace pgc
