// The minimum enclosing ball of a set of points, approximated on a core set (Badoiu and Clarkson, 2003).
#pragma once

#include <limits>

#include "distance/points.h"

namespace pgc::kmeans {

struct FarthestPoint {
  uint32_t index = 0;
  double squared_distance = 0;
};

// `members` is not empty.
FarthestPoint find_farthest_point(const Points& points, std::span<const uint32_t> members,
                                  const double* center);

// Moves `center` so that its largest squared distance from `members` does not increase, and returns that. The
// result is within 1% of the minimum in few dimensions. It stops early if the minimum exceeds `limit`.
double shrink_enclosing_ball(const Points& points, std::span<const uint32_t> members, double* center,
                             double limit = std::numeric_limits<double>::infinity());

}  // namespace pgc::kmeans
