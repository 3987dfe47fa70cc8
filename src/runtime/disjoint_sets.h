// Lock-free union-find with path halving. The root of a set is its lowest element, regardless of the order of
// the unions.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/parallel.h"

namespace pgc {

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) {
    parallel_for(count, 1, [&](size_t i) { parents_[i] = i; });
  }

  uint32_t find(uint32_t element) {
    for (;;) {
      const uint32_t parent = get_parent(element).load(std::memory_order_relaxed);
      const uint32_t grandparent = get_parent(parent).load(std::memory_order_relaxed);
      if (parent == grandparent) return parent;
      get_parent(element).store(grandparent, std::memory_order_relaxed);
      element = grandparent;
    }
  }

  // Returns true if `a` and `b` were in different sets.
  bool unite(uint32_t a, uint32_t b) {
    for (;;) {
      a = find(a);
      b = find(b);
      if (a == b) return false;
      uint32_t max_root = std::max(a, b);
      if (get_parent(max_root).compare_exchange_weak(max_root, std::min(a, b))) return true;
    }
  }

 private:
  std::atomic_ref<uint32_t> get_parent(uint32_t element) { return std::atomic_ref(parents_[element]); }

  Buffer<uint32_t> parents_;
};

}  // namespace pgc
