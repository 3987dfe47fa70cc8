// The weighted mean of each cluster's numeric coordinates.
#pragma once

#include "distance/input.h"

namespace pgc {

// One row of `column_count` values per cluster, which starts with the mean; it is not normalized for a
// spherical space. A negative label is in no cluster. If `space` accepts missing values, each mean omits
// them, and is NaN if all are missing.
Matrix compute_cluster_means(const Matrix& coords, std::span<const double> weights, const MetricSpace& space,
                             std::span<const int32_t> labels, size_t cluster_count, size_t column_count);
// The same for dense or compact points.
Matrix compute_cluster_means(InputView points, std::span<const int32_t> labels, size_t cluster_count,
                             size_t column_count);

}  // namespace pgc
