// A distance code is a nonnegative integer that increases with the distance that it stands for, so one set of
// SIMD filters serves every metric. The arrays here have a multiple of kPanelSize elements.
#pragma once

#include <cstdint>
#include <span>

namespace pgc::ivf {

using DistanceCode = int32_t;

// Fills the padding of an array, and exceeds every threshold.
inline constexpr DistanceCode kPaddingCode = INT32_MAX;
inline constexpr DistanceCode kMaxCode = kPaddingCode - 1;

// The number of vectors whose distances a kernel computes at once.
inline constexpr size_t kPanelSize = 16;

constexpr size_t round_up_to_panels(size_t count) {
  return (count + kPanelSize - 1) / kPanelSize * kPanelSize;
}

// A threshold that at least `count` codes do not exceed, and about an eighth more at most unless they tie.
// kMaxCode if there are no more than `count` codes.
DistanceCode find_threshold(std::span<const DistanceCode> codes, size_t count);

// Stores each index i at which codes[i] is at most `threshold` or, if `thresholds` is not null, at most
// thresholds[i]. Returns their number.
size_t find_codes_up_to(std::span<const DistanceCode> codes, DistanceCode threshold,
                        const DistanceCode* thresholds, uint32_t* indices);

// The first index of the minimum.
size_t find_min_code(std::span<const DistanceCode> codes);

}  // namespace pgc::ivf
