// Hashing and the SplitMix64 generator (Steele, Lea and Flood, 2014), whose only parameter is `seed`. Results
// are identical for every compiler and standard library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "runtime/interrupt.h"

namespace pgc {

// The SplitMix64 finalizer: a bijection in which every input bit affects every output bit.
constexpr uint64_t mix64(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31);
}

inline constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15ULL;

// The hash of `word` at `index` in a sequence. Terms are summed, so they can be computed in parallel.
constexpr uint64_t hash_term(uint64_t word, size_t index) { return mix64(word + (index + 1) * kGoldenRatio); }

inline uint64_t hash_bytes(std::string_view bytes) {
  uint64_t sum = bytes.size();
  for_each_index({0, (bytes.size() + 7) / 8}, 4, [&](size_t i) {
    uint64_t word = 0;
    if (8 * i + 8 <= bytes.size()) {
      std::memcpy(&word, &bytes[8 * i], 8);
    } else {
      for (const char byte : bytes.substr(8 * i)) word = word << 8 | static_cast<unsigned char>(byte);
    }
    sum += hash_term(word, i);
  });
  return mix64(sum);
}

class SplitMix64 {
 public:
  explicit SplitMix64(uint64_t seed) : state_(mix64(seed)) {}

  uint64_t next_uint64() { return mix64(state_ += kGoldenRatio); }
  // In [0, 1).
  double next_uniform() { return static_cast<double>(next_uint64() >> 11) * 0x1p-53; }
  size_t next_below(size_t bound) { return next_uint64() % bound; }

 private:
  uint64_t state_;
};

}  // namespace pgc
