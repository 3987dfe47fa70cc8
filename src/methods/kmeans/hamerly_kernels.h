// SIMD kernels that maintain the distance bounds of Hamerly's algorithm (2010), one tile of points per call.
#pragma once

#include <cstdint>

#include "neighbors/float_points.h"

namespace pgc::kmeans {

// Updates `bounds` for the center movements: the upper bound by shifts[label], the lower bound by
// `other_shift`. The bounds for centers that moved more than `other_shift` must be in `recomputed`. Writes
// the indices of the points whose bounds now overlap, offset by `first_index`, to `candidates` and returns
// their count.
size_t update_bounds(DistanceBounds bounds, const Buffer<float>& shifts, float other_shift,
                     const DistanceBounds* recomputed, uint32_t first_index, uint32_t* candidates);

// Sets `upper`, in FloatPoints units, from the exact `squared_distances`, and returns their weighted sum.
double tighten_bounds(const double* squared_distances, const double* weights, size_t count,
                      double scale_factor, float* upper);

// Writes the indices of the points whose bounds overlap, or whose nearest center differs from `labels`, to
// `candidates` and returns their count.
size_t find_reassignment_candidates(DistanceBounds bounds, const int32_t* labels, uint32_t* candidates);

}  // namespace pgc::kmeans
