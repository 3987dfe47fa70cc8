// Hartigan's method (Hartigan and Wong, 1979): transfers one point at a time if that lowers the sum of
// squares after both means are updated. It escapes many local minima of Lloyd's algorithm, especially with
// small clusters. Parameters: LloydOptions.
#pragma once

#include "methods/kmeans/lloyd.h"

namespace pgc::kmeans {

// Requires is_numeric_euclidean(). Alternates Lloyd iterations, which make most reassignments at lower cost,
// with transfer passes. A pass counts as one iteration.
LloydResult run_hartigan(Partition& partition, const LloydOptions& options);

}  // namespace pgc::kmeans
