#include "runtime/percent.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace pgc {

std::string format_percent(double fraction, int max_decimals) {
  if (std::isnan(fraction)) return "none";
  // A sum of shares may differ from 0 or 1 by a rounding error.
  constexpr double kTolerance = 1e-12;
  const double distance_to_end = std::min(fraction, 1 - fraction);
  const bool is_near_end = distance_to_end > kTolerance && distance_to_end < 0.01 - kTolerance;
  if (is_near_end && distance_to_end < 0.001 - kTolerance) return fraction < 0.5 ? "<0.1%" : ">99.9%";
  const double scale = std::pow(10.0, std::max(max_decimals, is_near_end ? 1 : 0));
  return concat(std::round(100 * scale * fraction) / scale + 0.0, "%");
}

}  // namespace pgc
