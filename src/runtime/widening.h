// Converts a matrix of floats to doubles in the same storage, so that both are never in memory at once.
#pragma once

#include <functional>

#include "runtime/matrix.h"

namespace pgc {

// Stores the doubles of the row with this index in `out`. Called on any thread.
using RowWidener = std::function<void(size_t row_index, const float* values, double* out)>;

// By default, each value is unchanged.
Matrix widen_rows(Float32Matrix rows, const RowWidener& widen_row = {});

}  // namespace pgc
