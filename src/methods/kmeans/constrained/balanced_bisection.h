// Initial centers of nearly equal weight, from recursive splits at a weighted quantile of one coordinate.
#pragma once

#include "distance/points.h"

namespace pgc::kmeans {

// Requires at least `k` points.
Matrix compute_balanced_centers(const Points& points, size_t k);

}  // namespace pgc::kmeans
