#include "report/contributions/value_grid.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace pgc::report {

double ValueGrid::round_value(double value) const {
  value = std::clamp(value, min, max);
  if (significand_bits < kFloat8SignificandBits && value != 0) {
    const int min_exponent = significand_bits == kFloat4SignificandBits ? -126 : -14;
    const double spacing = std::ldexp(1, std::max(std::ilogb(value), min_exponent) + 1 - significand_bits);
    value = std::round(value / spacing) * spacing;
  }
  if (!decimal_count) return value + 0.0;
  if (*decimal_count <= 0) {
    const double spacing = step * std::pow(10.0, -*decimal_count);
    return std::clamp(std::round(value / spacing) * spacing, min, max) + 0.0;
  }
  // Rounding through text yields exactly the double that SQL parses.
  std::array<char, 1400> text;
  const char* end =
      std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, *decimal_count).ptr;
  std::from_chars(text.data(), end, value);
  return value + 0.0;
}

}  // namespace pgc::report
