// The resolution of a dataset: the grid of its rounded features, and its floating-point rounding error. Both
// are estimated from the leading points, which are a random sample.
#pragma once

#include "preprocessing/dataset.h"

namespace pgc {

// The number of leading points from which a property of the dataset is estimated.
inline constexpr size_t kResolutionSampleSize = 1024;

// By numeric dimension: the maximum distance between two rows that differ only by one grid step of its
// feature, in the metric's units, or 0 if it is not on a grid. Empty if the metric has no such steps.
Buffer<double> estimate_grid_steps(const Dataset& dataset);

// The maximum computed distance between two rows whose decimal values are `distance` apart.
double add_rounding_error(const Dataset& dataset, double distance);

}  // namespace pgc
