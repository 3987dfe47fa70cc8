// The numbers that a column's type can store, in the units of its feature.
#pragma once

#include <limits>
#include <optional>

#include "table/feature_table.h"

namespace pgc::report {

struct ValueGrid {
  // The nearest storable number to `value`, which must not be NaN.
  double round_value(double value) const;

  // Both are storable.
  double min = std::numeric_limits<double>::lowest();
  double max = std::numeric_limits<double>::max();
  // The digits after the decimal point, if their count is fixed. Negative for multiples of a power of ten.
  std::optional<int> decimal_count = std::nullopt;
  // If not 1, every value is a multiple of this integer.
  double step = 1;
  int significand_bits = kFloat8SignificandBits;
};

}  // namespace pgc::report
