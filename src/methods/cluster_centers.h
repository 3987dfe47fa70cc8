// The centers from which a method that has none of its own measures distances.
#pragma once

#include "distance/input.h"

namespace pgc {

// A point for each cluster: the mean, normalized for a spherical space, and the mode of each category. No
// label may be negative.
Matrix compute_cluster_centers(const Matrix& coords, std::span<const double> weights,
                               const MetricSpace& space, std::span<const int32_t> labels,
                               size_t cluster_count);
// The same for dense or compact points.
Matrix compute_cluster_centers(InputView points, std::span<const int32_t> labels, size_t cluster_count);

}  // namespace pgc
