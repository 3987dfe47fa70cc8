// A local search for centers and prices under which whole points satisfy the size bounds. With indivisible
// weights that is NP-hard, and for fixed centers such prices often do not exist.
#pragma once

#include "methods/kmeans/constrained/priced_labeling.h"
#include "runtime/random.h"

namespace pgc::kmeans {

// Returns the labeling of the lowest violation that it has found, starting with `start`.
PricedLabeling search_boundaries(const Points& points, const SizeBounds& bounds, PricedLabeling start,
                                 SplitMix64& random);

}  // namespace pgc::kmeans
