// The hash of a weighted row. Refresh tables store sums of the bitwise hash as `fingerprint`, and serialized
// aggregate states contain sums of the numeric hash, so neither value may change.
#pragma once

#include <bit>
#include <cmath>
#include <span>

#include "runtime/random.h"

namespace pgc {

enum class ValueEquality : uint8_t {
  bitwise,
  // All non-finite values are equal, and so are 0 and -0.
  numeric
};

template <ValueEquality kEquality>
uint64_t hash_row(std::span<const double> values, double weight) {
  constexpr bool kIsBitwise = kEquality == ValueEquality::bitwise;
  uint64_t sum = 0;
  for (size_t j = 0; j < values.size(); ++j) {
    const double value = kIsBitwise ? values[j] : values[j] + 0.0;
    if (kIsBitwise || std::isfinite(value)) sum += hash_term(std::bit_cast<uint64_t>(value), j);
  }
  const auto weight_bits = std::bit_cast<uint64_t>(weight);
  return kIsBitwise ? sum + hash_term(weight_bits, values.size()) : hash_term(sum + weight_bits, 0);
}

}  // namespace pgc
