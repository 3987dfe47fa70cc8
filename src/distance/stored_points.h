// Validation of the points that a model stores, which a user may have edited.
#pragma once

#include <cmath>

#include "distance/metric_space.h"
#include "runtime/limits.h"

namespace pgc {

inline bool has_valid_magnitudes(const double* point, const MetricSpace& space) {
  return std::all_of(point, point + space.dims(), [&](double x) {
    return std::abs(x) <= limits::kMaxMagnitude || (std::isnan(x) && space.accepts_missing_values());
  });
}

inline bool has_valid_levels(const double* point, const MetricSpace& space) {
  for (size_t c = 0; c < space.categories.size(); ++c) {
    const double level = point[space.numeric_dims + c];
    if (std::isnan(level) && space.accepts_missing_values()) continue;
    if (!(level >= 0 && level < space.categories[c].level_count)) return false;
  }
  return true;
}

}  // namespace pgc
