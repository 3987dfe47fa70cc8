// Matches a number that the user wrote against the values of a float4 column.
#pragma once

#include <cmath>

namespace pgc {

// A float4 such as 999.9 or 1e20 differs from the double with the same digits. An integer of up to 64 bits is
// returned unchanged, because rounding it gives another valid value of an integer column.
inline double round_to_float4(double number) {
  const bool is_integer = number == std::trunc(number) && std::abs(number) <= 0x1p64;
  return is_integer ? number : static_cast<float>(number);
}

}  // namespace pgc
