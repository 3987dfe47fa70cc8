#include "distance/points.h"

#include "distance/input.h"
#include "runtime/parallel.h"

namespace pgc {

bool Points::has_missing_values() const {
  return space.accepts_missing_values() && parallel_sum(size(), dims(), [&](size_t i) {
                                             return space.has_missing_value(coords[i]) ? 1.0 : 0.0;
                                           }) > 0;
}

Points Points::select_subset(std::span<const uint32_t> selected) const {
  return InputView(*this).select_subset(selected);
}

}  // namespace pgc
