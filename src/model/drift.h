// Compares new rows with the training distribution of a model. docs/monitoring.md defines the measures.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/model.h"

namespace pgc {

// A change that indicates a faulty load rather than gradual drift. In ascending order of severity.
enum class DriftFault : uint8_t {
  none,
  // Most nonzero values have a magnitude that was rare in training, as after a change of units.
  rescaled,
  // Most values are unseen categories, or numbers outside the training range.
  unseen,
  constant,
  all_missing,
};

// A measure is NaN if it does not apply, or if the model or the rows lack the data for it.
struct FeatureDrift {
  std::string feature;
  double psi;
  // In training standard deviations.
  double mean_shift;
  double unseen_share;
  double missing_share;
  double training_missing_share;
  // Set only for a feature that the model uses, and only if there are enough rows to exclude chance.
  DriftFault fault = DriftFault::none;
  // Whether the feature has a coordinate in the model.
  bool is_active = true;
  // The largest change among the measures, on the scale of the PSI.
  double severity = 0;
  // A predicate for the feature as its subject: "has become constant at 0". Empty if nothing has changed.
  std::string description = {};
};

// Uses constant memory. The result is independent of the row order and of the division into batches.
class DriftAccumulator {
 public:
  // `model` must outlive this object.
  explicit DriftAccumulator(const Model& model);
  DriftAccumulator(DriftAccumulator&&) noexcept;
  ~DriftAccumulator();

  // As for score_table, the columns of `batch` must be in the model's order.
  void add_batch(const FeatureTable& batch);
  // Indexed by the model's features.
  std::vector<FeatureDrift> compute_drift() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

struct DriftFinding {
  DriftFault fault;
  // Orders findings with the same fault, such as those of several groups.
  double severity;
  // `feature "spend" has become constant at 0`
  std::string text;

  auto operator<=>(const DriftFinding&) const = default;
};

// The active feature with the most severe fault, or else with the largest drift. Empty if none has drifted.
std::optional<DriftFinding> find_largest_drift(std::span<const FeatureDrift> features);

}  // namespace pgc
