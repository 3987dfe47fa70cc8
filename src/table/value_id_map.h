// Maps distinct doubles to dense IDs in insertion order.
#pragma once

#include <bit>
#include <cstdint>

#include "runtime/dense_id_map.h"
#include "runtime/random.h"

namespace pgc {

struct DoubleHash {
  // Adding 0 converts -0 to 0, which it equals.
  uint64_t operator()(double value) const { return mix64(std::bit_cast<uint64_t>(value + 0.0)); }
};

// NaN must not be added.
using ValueIdMap = DenseIdMap<double, DoubleHash>;

}  // namespace pgc
