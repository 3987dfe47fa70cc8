#include "preprocessing/rounding_noise.h"

#include <cmath>

namespace pgc {
namespace {

struct RoundingModel {
  double epsilon;
  // The maximum length of a range of rounding errors, in multiples of epsilon times the magnitude.
  double max_error;
  // The maximum magnitude of the terms of a sum that should be 0.
  double max_cancelled_magnitude;
  // Up to this magnitude, a difference between integers is real variation, as in epoch microseconds.
  double max_integer;
};
// A float4 has so few digits that a larger tolerance would include real variation.
constexpr RoundingModel kFloat32Rounding{0x1p-23, 8, 0x1p6, 0x1p24};
constexpr RoundingModel kFloat64Rounding{0x1p-52, 64, 0x1p20, 0x1p64};

bool are_ends_multiples(ValueRange range, double step) {
  return std::fmod(range.min, step) == 0 && std::fmod(range.max, step) == 0;
}

bool is_within_rounding_error(ValueRange range, const RoundingModel& model) {
  const double magnitude = std::max(std::abs(range.min), std::abs(range.max));
  if (range.get_length() <= model.max_error * model.epsilon * magnitude) {
    return !(magnitude <= model.max_integer && are_ends_multiples(range, 1));
  }
  // Cancellation leaves small multiples of a power of two, whereas small measurements use all their bits.
  return range.min <= 0 && range.max >= 0 && magnitude >= model.epsilon / 256 &&
         magnitude <= model.epsilon * model.max_cancelled_magnitude &&
         are_ends_multiples(range, std::ldexp(1.0, std::ilogb(magnitude) - 6));
}

}  // namespace

bool is_rounding_noise(ValueRange range, const Column& column) {
  if (column.unit != Unit::number || !(range.get_length() > 0)) return false;
  // The results of float4 arithmetic are often stored as float8.
  const bool is_widened = range.get_length() < 1e-4 && range.min == static_cast<float>(range.min) &&
                          range.max == static_cast<float>(range.max);
  return is_within_rounding_error(range, kFloat64Rounding) ||
         ((column.significand_bits <= kFloat4SignificandBits || is_widened) &&
          is_within_rounding_error(range, kFloat32Rounding));
}

}  // namespace pgc
