// SIMD kernel for FasterPAM: the objective change from making a candidate point a medoid.
#pragma once

#include <cstddef>

namespace pgc::kmedoids {

struct SwapCost {
  // The change (<= 0) from points that are nearer to the candidate, independent of the removed medoid.
  double gain = 0;
  // The additional change (>= 0) if the points' own medoid is removed.
  double loss = 0;
};

// The arrays contain each point's distances to the candidate and to its two nearest medoids, and its weight.
// `count` must be a multiple of 8.
SwapCost compute_swap_cost(const double* candidate_distances, const double* nearest_distances,
                           const double* second_distances, const double* weights, size_t count);

}  // namespace pgc::kmedoids
