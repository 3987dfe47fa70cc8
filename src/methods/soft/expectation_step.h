// The expectation step (E-step): one parallel pass that computes the points' memberships and accumulates
// sufficient statistics.
#pragma once

#include "methods/soft/soft_state.h"

namespace pgc::soft {

struct ExpectationOptions {
  // Accumulate the moments, which the maximization step requires.
  bool with_moments = true;
  // Accumulate what only the fit result requires: the cost sums and the constant part of the objective.
  bool for_report = false;
  // If not null, receives the component of each point.
  int32_t* labels = nullptr;
  // If not null, each point has membership 1 in the component specified here and 0 in the others.
  const int32_t* fixed_labels = nullptr;
  // The layout of the statistics; null for the model's layout.
  const FeatureLayout* layout = nullptr;
};

// Returns the values that a SufficientStatistics views.
Buffer<double> run_expectation_step(const SoftState& model, const Points& points,
                                    const ExpectationOptions& options = {});

size_t estimate_expectation_bytes(const FeatureLayout& layout, size_t point_count, size_t cluster_count);

}  // namespace pgc::soft
