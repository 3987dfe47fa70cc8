// Euclidean kernels in double precision.
#pragma once

#include <cstdint>

#include "distance/points.h"

namespace pgc {

double compute_squared_distance(const double* a, const double* b, size_t dims);

// out[i - range.begin] is the squared distance from point i to center labels[i].
void compute_assigned_squared_distances(const Matrix& points, IndexRange range, const int32_t* labels,
                                        const Matrix& centers, double* out);

// Adds weight * point to sums[0 .. dims) and the weight to sums[dims].
void accumulate_weighted_point(const double* point, double weight, size_t dims, double* sums);

// For each coordinate j where d = point[j] - center[j] is not NaN, adds weight * d to sums[j], weight * d^2
// to sums[dims + j] and `weight` to sums[2 * dims + j].
void accumulate_deviations(const double* point, const double* center, double weight, size_t dims,
                           double* sums);

}  // namespace pgc
