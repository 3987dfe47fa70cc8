// k-means under size bounds: iterates on the linear relaxation, in which a point may be split, and then finds
// centers and prices that assign whole points.
#pragma once

#include "methods/kmeans/constrained/priced_labeling.h"
#include "methods/kmeans/lloyd.h"
#include "runtime/random.h"

namespace pgc::kmeans {

enum class SizeSearch : uint8_t {
  // Iterates from the given centers, first on samples.
  single_start,
  // Also tries random centers.
  multi_start,
  // Iterates from the given centers on all points.
  none,
};

struct SizeConstrainedFit {
  // Its violation is positive if the fit has failed.
  PricedLabeling labeling;
  LloydResult lloyd;
};

// `bounds` must admit the total weight with as many clusters as `centers` has.
SizeConstrainedFit fit_size_constrained(const Points& points, const WeightSummary& summary,
                                        const SizeBounds& bounds, const Matrix& centers, SizeSearch search,
                                        const LloydOptions& options, SplitMix64& random);

}  // namespace pgc::kmeans
