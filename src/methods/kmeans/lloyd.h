// Lloyd's algorithm (1982): each iteration recomputes the center of every cluster, then assigns every point
// to its nearest center. Parameters: LloydOptions.
#pragma once

#include <limits>

#include "methods/kmeans/partition.h"

namespace pgc::kmeans {

inline constexpr size_t kDefaultMaxIterations = 1000;

struct LloydOptions {
  size_t max_iterations = 0;
  // Stop when the center update lowers the objective by less than this fraction.
  double tolerance = 0;
  // True for a trial run within a search, which tolerates rounding errors in the sums and reports no
  // progress.
  bool is_trial = false;
  // An estimate of the objective, if known. Avoids computing it in the first iteration.
  double expected_objective = std::numeric_limits<double>::max();
  // Whether a center update may extrapolate beyond the mean. Requires has_means_as_centers(), or a
  // PricedPartition.
  bool use_over_relaxation = false;
};

inline constexpr LloydOptions kTrialOptions{.max_iterations = 50, .tolerance = 1e-4, .is_trial = true};

struct LloydResult {
  double objective = 0;
  size_t iteration_count = 0;
  bool converged = false;
};

LloydResult run_lloyd(Partition& partition, const LloydOptions& options);

// A cluster can be empty if points coincide or if the iterations stopped before convergence.
void remove_empty_clusters(Partition& partition);

}  // namespace pgc::kmeans
