// Selects the fit that replaces the last model, if any is clearly better on the current rows.
// docs/refresh-decisions.md specifies the rules.
#pragma once

#include "model/model.h"
#include "refresh/run_baseline.h"

namespace pgc {

struct SelectionInputs {
  const Model& last_model;
  // Indexed by row: the cluster numbers under `last_model`, and in the last run. `stored_clusters` is empty
  // for a weighted sample of the source.
  std::span<const int32_t> predicted_clusters;
  std::span<const int32_t> stored_clusters;
  // The maximum fraction of rows whose cluster may differ from `stored_clusters`, or else
  // `predicted_clusters`.
  double max_moved;
  // A feature that the last model ignores is now in use, so a new fit need not be better.
  bool has_new_dimension = false;
  // How the last model violates its method's constraints on the rows, if it does. It cannot be kept then.
  std::optional<std::string> violation = std::nullopt;
};

struct SelectionOutcome {
  std::string reason;
  // A better fit was deferred or only approached, so another run on the same rows may change the model.
  bool is_incomplete = false;
  // The last model is much worse than in the last run. A better fit is then selected even if it exceeds
  // `max_moved`, which stops the run.
  bool is_abrupt = false;
  // The new fit was stopped before convergence in order to limit its moves.
  bool is_truncated = false;
};

// `dataset` has the scaling of the last model. The result has no state if the last model is to be kept.
// Updates `baseline` for the model that is in use afterward.
FitResult select_fit(const Dataset& dataset, const SelectionInputs& inputs, RunBaseline& baseline,
                     SelectionOutcome& outcome);

// Records in `baseline` what later runs compare with, for a `fit` whose k and scales were just selected.
void record_selection(const Dataset& dataset, const MethodSpec& method_spec, const FitResult& fit,
                      RunBaseline& baseline);

// A cold start with the automatic parameters of `last_model`, and with `k` clusters if the method omits k.
FitResult fit_with_last_parameters(const Model& last_model, const Dataset& dataset, size_t k);

}  // namespace pgc
