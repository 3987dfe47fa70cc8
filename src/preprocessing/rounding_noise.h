// Detects a feature that is constant but for floating-point rounding, such as a sum of shares. Scaling would
// give its rounding errors the weight of a real feature.
#pragma once

#include "preprocessing/moments.h"
#include "table/feature_table.h"

namespace pgc {

// False if `range` is empty or a single value.
bool is_rounding_noise(ValueRange range, const Column& column);

}  // namespace pgc
