// Sorts points into k-d order: each aligned run of kLeafSize * 2^i points is spatially compact.
#pragma once

#include "distance/metric_space.h"
#include "runtime/matrix.h"

namespace pgc::kd {

// Returns the point indices in k-d order. The quality of the order affects only the speed of searches.
Buffer<uint32_t> compute_kd_order(const Matrix& coords, const MetricSpace& space);

}  // namespace pgc::kd
