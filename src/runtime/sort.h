// Parallel, interruptible sorting: MSD radix partitioning, then VQSort (Blacher, Giesen, Sanders and
// Wassenberg, 2022).
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "runtime/buffer.h"

namespace pgc {

void sort_keys(std::span<uint64_t> keys);

// A key that sorts by `value`, then by `index`.
constexpr uint64_t pack_sort_key(uint32_t value, size_t index) { return uint64_t{value} << 32 | index; }
constexpr uint32_t get_sort_value(uint64_t key) { return key >> 32; }
constexpr uint32_t get_sort_index(uint64_t key) { return static_cast<uint32_t>(key); }

// The indices that sort values[0], values[stride], ... in ascending order. Stable.
Buffer<uint32_t> argsort(const double* values, size_t count, size_t stride = 1);

// std::sort with interrupt checks, for orderings that no integer key expresses. Cancellation leaves `items`
// unspecified.
template <class Items, class Less>
void sort_by(Items&& items, size_t cost_per_comparison, const Less& less) {
  InterruptPoller poller;
  std::sort(std::begin(items), std::end(items), [&](const auto& a, const auto& b) {
    poller.add_cost(cost_per_comparison);
    return less(a, b);
  });
}

}  // namespace pgc
