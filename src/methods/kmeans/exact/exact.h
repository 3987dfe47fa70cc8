// Provably optimal k-means for the tractable cases. Both solvers require more than k points and return the
// centers.
#pragma once

#include "distance/points.h"

namespace pgc::kmeans {

// One dimension, any point count, by dynamic programming: O(k n log n) time and O(n) memory.
Matrix solve_1d(const Points& points, size_t k);
inline constexpr size_t kSolve1dBytesPerPoint = 120;

// Any dimension, by column generation or branch and bound. `labels` is the initial incumbent solution.
Matrix solve_exact(const Points& points, size_t k, const Buffer<int32_t>& labels);
inline constexpr size_t kMaxExactPoints = 40;

}  // namespace pgc::kmeans
