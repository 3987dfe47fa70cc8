// The floats from which dense points were decoded. Scaled or normalized coordinates are not exact as floats,
// but a model that stores these instead is half as large, and yields exactly the same doubles.
#pragma once

#include <optional>

#include "distance/compact_points.h"

namespace pgc {

// The members of CompactPoints that decode its values. At least one is not empty.
struct FloatSource {
  Buffer<double> offsets;
  Buffer<double> factors;
  Buffer<Normalization> normalizations;
};

// The source of the points that `selected` marks, or of all points if it is empty. May be null.
std::shared_ptr<const FloatSource> select_float_source(const Points& points, std::span<const bool> selected);

// Points without weights that decode to exactly `coords`. Empty if `source` is null or outdated.
std::optional<CompactPoints> recover_floats(const Matrix& coords, const FloatSource* source);

}  // namespace pgc
