// Alternating optimization, the loop of all soft methods: an expectation step computes memberships from
// parameters, and a maximization step computes parameters from memberships. Accelerated by SQUAREM (Varadhan
// and Roland, 2008); see OptimizationOptions for its parameters.
#pragma once

#include "methods/soft/soft_state.h"
#include "runtime/execution_context.h"

namespace pgc::soft {

struct OptimizationOptions {
  size_t max_iterations;
  // The loop ends when an iteration changes SoftState::compute_loss by at most this value.
  double tolerance;
  // Enables SQUAREM extrapolation.
  bool use_extrapolation = true;
  // The loop stops early once its improvements are too small to reduce loss + penalty to this value.
  std::optional<double> prune_threshold = {};
};

struct OptimizationResult {
  SoftState::Pointer model;
  // The loss of the iterate that precedes `model`.
  double loss = 0;
  size_t iterations = 0;
  bool converged = false;
};

OptimizationResult run_alternating_optimization(SoftState::Pointer model, const Points& points,
                                                const OptimizationOptions& options,
                                                ProgressPhase* phase = nullptr);

}  // namespace pgc::soft
