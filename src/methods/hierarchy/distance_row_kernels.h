// SIMD kernels on rows of distances. Each may read and write `count` values rounded up to the SIMD padding of
// MetricSpace.
#pragma once

#include "distance/metric_space.h"
#include "methods/hierarchy/nearest_cluster.h"

namespace pgc::hierarchy {

// out = a_coefficient * a + b_coefficient * b + offset. `out` may alias `a` or `b`.
void combine_linear(const double* a, double a_coefficient, const double* b, double b_coefficient,
                    double offset, double* out, size_t count);
void combine_max(const double* a, const double* b, double* out, size_t count);
// The padding of one of `a` and `b` must be 0, and that of the other finite.
double compute_dot_product(const double* a, const double* b, size_t count);

// The first minimum of row[i] over all i with ranks[i] < rank_limit. If `inverse_weights` is not null,
// minimizes row[i] / (inverse_weights[i] + query_inverse_weight). The padding of `ranks` must be at least
// `rank_limit`.
NearestCluster find_argmin(const double* row, const double* ranks, double rank_limit,
                           const double* inverse_weights, double query_inverse_weight, size_t count);

}  // namespace pgc::hierarchy
