// Dithering of coarsely rounded features. Such a feature splits each cluster into slices, and a minimum
// distance that rejoins them would also join clusters that only the finer features separate.
#pragma once

#include <optional>

#include "preprocessing/dataset.h"

namespace pgc::density {

struct DitheredInput {
  explicit DitheredInput(const Dataset& dataset);

  // The points, with the values of each coarse feature spread uniformly over their rounding intervals. Empty
  // if no feature is coarse.
  std::optional<Points> points;
  // The grid step that remains.
  double grid_step = 0;
};

}  // namespace pgc::density
