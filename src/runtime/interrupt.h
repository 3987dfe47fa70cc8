// Cooperative cancellation of long loops. A cost is an estimate in CPU cycles. The interval between two
// interrupt checks should not exceed a few milliseconds.
#pragma once

#include <algorithm>
#include <cstddef>

namespace pgc {

// Lets the host handle pending interrupts, and throws if the operation is canceled. Callable from any thread.
void check_for_interrupts();

inline constexpr size_t kCostPerInterruptCheck = size_t{1} << 19;

struct IndexRange {
  size_t begin = 0;
  size_t end = 0;
  size_t size() const { return end - begin; }
};

// Calls body(IndexRange) over `range` in order, with an interrupt check between blocks.
template <class Body>
void for_each_block(IndexRange range, size_t cost_per_item, const Body& body) {
  const size_t block_size = std::max<size_t>(1, kCostPerInterruptCheck / std::max<size_t>(1, cost_per_item));
  for (size_t begin = range.begin; begin < range.end; begin += block_size) {
    if (begin != range.begin) check_for_interrupts();
    body(IndexRange{begin, std::min(range.end, begin + block_size)});
  }
}

// Calls body(i) over `range` in order, with interrupt checks.
template <class Body>
void for_each_index(IndexRange range, size_t cost_per_item, const Body& body) {
  for_each_block(range, cost_per_item, [&](IndexRange block) {
    for (size_t i = block.begin; i < block.end; ++i) body(i);
  });
}

// Amortized interrupt check for loops whose iterations differ in cost or have no index.
class InterruptPoller {
 public:
  void add_cost(size_t cost) {
    accumulated_cost_ += cost;
    if (accumulated_cost_ >= kCostPerInterruptCheck) [[unlikely]] {
      accumulated_cost_ = 0;
      check_for_interrupts();
    }
  }

 private:
  size_t accumulated_cost_ = 0;
};

}  // namespace pgc
