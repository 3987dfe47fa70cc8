// A vectorized hash of a row with many features: the NH function of UMAC (Black and others, 1999).
#pragma once

#include <cstdint>
#include <span>

namespace pgc {

// Hashes the doubles values[j] - origins[j], of which -0 counts as 0. `keys` are random, one per value.
uint64_t hash_wide_row(const float* values, const double* origins, std::span<const uint64_t> keys);
uint64_t hash_wide_row(const double* values, const double* origins, std::span<const uint64_t> keys);

}  // namespace pgc
