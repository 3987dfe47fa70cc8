// The centering and scaling of FloatPoints, chosen to minimize the float32 rounding error.
#pragma once

#include <cstdint>

#include "distance/input.h"

namespace pgc {

struct FloatScaling {
  struct ScaledCategory {
    uint32_t level_count;
    // The scaled value of the nonzero one-hot coordinate.
    float one_hot_value;
  };
  // Up to this level count, comparing with each level is faster than a gather instruction.
  static constexpr uint32_t kMaxScannedLevels = 24;

  size_t get_numeric_dims() const { return origin.size(); }
  size_t dims() const { return get_numeric_dims() + categories.size(); }

  Buffer<double> origin;
  double scale_factor = 1;
  Buffer<ScaledCategory> categories;
  // The contribution of the categories to the squared norm of every point.
  float category_squared_norm = 0;
};

// Rounding errors grow with the distance from the origin. The median is a central origin that is robust to
// outliers.
Buffer<double> compute_approximate_median(InputView points);

FloatScaling compute_float_scaling(const Points& points);

}  // namespace pgc
