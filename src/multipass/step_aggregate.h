// The aggregate of one iteration of a method over batches of rows.
#pragma once

#include "model/model.h"
#include "multipass/aggregate_state.h"

namespace pgc {

struct StepTotals {
  // Indexed by component: the total weight of its assigned rows.
  Buffer<double> cluster_sizes;
  // The method's sufficient statistics.
  Buffer<double> statistics;
};

class StepAggregate final : public AggregateState {
 public:
  // `digest` identifies `model`. Throws if the method does not support DistributedIteration.
  StepAggregate(std::shared_ptr<const Model> model, uint64_t digest);
  explicit StepAggregate(std::span<const char> bytes);

  void add(const FeatureTable& input) override;
  void merge(std::span<const char> other) override;
  Buffer<char> serialize() override;

  const RowChecksum& get_checksum() const { return checksum_; }

  // These sums must have been accumulated under `model`.
  StepTotals compute_totals(const Model& model, uint64_t digest) const;

 private:
  std::shared_ptr<const Model> model_;
  uint64_t digest_;
  RowChecksum checksum_;
  ReproducibleSums sizes_;
  // The method's sufficient statistics.
  ReproducibleSums sums_;
};

// The method's update of `model`. For `extrapolates`, see DistributedIteration::extrapolate_state.
FitResult compute_update(const Model& model, const StepTotals& totals, bool extrapolates = false);

// The model after the step. Its sizes and objective are those computed before the update.
Model apply_update(const std::shared_ptr<const Model>& model, const StepTotals& totals, FitResult update);

// `model` with unchanged parameters and the sizes computed on all rows. If `renumber`, clusters are
// renumbered by size.
Model finalize_model(const std::shared_ptr<const Model>& model, const StepTotals& totals, FitSummary summary,
                     bool renumber);

// The statistics of `model`, overridden by those of `update`.
Json merge_statistics(const Model& model, const FitResult& update);

}  // namespace pgc
