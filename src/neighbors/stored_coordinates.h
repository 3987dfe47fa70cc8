// The saved form of the coordinates of a model's training rows.
#pragma once

#include "distance/input.h"
#include "runtime/json.h"

namespace pgc {

// Sets the member "coordinates" of `saved`, and those that decode it. `source` may be null.
void save_coordinates(const Matrix& coords, const FloatSource* source, Json& saved);
// The result has no weights. The caller validates the range of the coordinates.
Points load_coordinates(JsonView saved, size_t point_count, size_t dims);

// The bytes per coordinate that save_coordinates() uses for dense or compact `points`.
size_t compute_coordinate_bytes(InputView points);

}  // namespace pgc
