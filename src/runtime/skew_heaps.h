// Mergeable priority queues (Sleator and Tarjan, 1986) over items numbered from 0. A heap is identified by
// its first item, and an item is in at most one heap. Operations take amortized logarithmic time.
#pragma once

#include <cstdint>

#include "runtime/buffer.h"

namespace pgc {

inline constexpr uint32_t kEmptyHeap = UINT32_MAX;

// precedes(a, b) orders the items.
template <class Precedes>
class SkewHeaps {
 public:
  // Each item is initially a heap by itself.
  SkewHeaps(size_t item_count, Precedes precedes) : children_(item_count, {}), precedes_(precedes) {}

  uint32_t merge_heaps(uint32_t a, uint32_t b) {
    uint32_t root = kEmptyHeap;
    uint32_t* link = &root;
    for (; a != kEmptyHeap && b != kEmptyHeap; poller_.add_cost(64)) {
      if (precedes_(b, a)) std::swap(a, b);
      *link = a;
      Children& children = children_[a];
      a = std::exchange(children.right, children.left);
      link = &children.left;
    }
    *link = a != kEmptyHeap ? a : b;
    return root;
  }
  // Returns the heap of the other items. `heap` becomes a heap by itself.
  uint32_t pop_first(uint32_t heap) {
    const Children children = std::exchange(children_[heap], {});
    poller_.add_cost(64);
    return merge_heaps(children.left, children.right);
  }

 private:
  struct Children {
    uint32_t left = kEmptyHeap;
    uint32_t right = kEmptyHeap;
  };

  Buffer<Children> children_;
  Precedes precedes_;
  InterruptPoller poller_;
};

}  // namespace pgc
