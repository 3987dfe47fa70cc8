// k-means with as few clusters as it finds that keep every point within a radius of its center. It splits
// clusters until each fits in a ball, dissolves those that their neighbors can absorb, and then moves each
// center as far toward its mean as the radius allows.
#pragma once

#include "methods/kmeans/lloyd.h"
#include "methods/method.h"

namespace pgc::kmeans {

// The result has at least as many clusters as `centers`, if there are enough distinct points. `labels` is
// empty, or their partition. If `keeps_centers`, they keep their indices, and do not move toward a better
// cover.
FitResult fit_radius_constrained(const Points& points, double max_squared_radius, Matrix centers,
                                 std::span<const int32_t> labels, bool keeps_centers,
                                 const LloydOptions& options);

}  // namespace pgc::kmeans
