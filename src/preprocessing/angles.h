// Trigonometry for values on a circle whose circumference is `period`.
#pragma once

#include <cmath>
#include <numbers>
#include <utility>

namespace pgc {

struct SinCos {
  double sine = 0;
  double cosine = 0;
};

// Exact at multiples of a quarter period, so that values that differ by a period map to one point.
inline SinCos compute_sin_cos(double value, double period) {
  int quadrant = 0;
  const double radians = std::remquo(value, period / 4, &quadrant) * (2 * std::numbers::pi / period);
  double sine = std::sin(radians);
  double cosine = std::cos(radians);
  for (int turn = 0; turn < (quadrant & 3); ++turn) cosine = -std::exchange(sine, cosine);
  return {sine + 0.0, cosine + 0.0};
}

// On a circle of this radius, the distance between two near values is their difference.
inline double compute_radius(double period) { return period / (2 * std::numbers::pi); }

// The inverse of compute_sin_cos, from -period / 2 to period / 2. `direction` may have any length.
inline double compute_phase(SinCos direction, double period) {
  return std::atan2(direction.sine, direction.cosine) / (2 * std::numbers::pi) * period;
}

// The value in [start, start + period) that differs from `value` by a multiple of `period`.
inline double wrap_to_period(double value, double start, double period) {
  const double wrapped = value - period * std::floor((value - start) / period);
  return wrapped < start || wrapped >= start + period ? start : wrapped;
}

}  // namespace pgc
