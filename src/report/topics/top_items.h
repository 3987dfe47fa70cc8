// The first items of each cluster in a stream, in memory proportional to their number.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/interrupt.h"
#include "runtime/memory_budget.h"

namespace pgc::report {

// Item has a total order and get_heap_bytes(), so the result does not depend on the order of insertion.
template <class Item>
class TopItems {
 public:
  TopItems(size_t cluster_count, size_t max_item_count)
      : memory_(cluster_count * sizeof(std::vector<Item>)),
        max_item_count_(max_item_count),
        heaps_(cluster_count) {}

  // The item that the next one must precede to be retained; null if the cluster has room for more.
  const Item* get_threshold(size_t cluster_index) const {
    return heaps_[cluster_index].size() < max_item_count_ ? nullptr : &heaps_[cluster_index].front();
  }

  void add_item(size_t cluster_index, Item item) {
    std::vector<Item>& heap = heaps_[cluster_index];
    if (const Item* threshold = get_threshold(cluster_index)) {
      if (!(item < *threshold)) return;
      used_bytes_ -= estimate_bytes(*threshold);
      std::pop_heap(heap.begin(), heap.end());
      heap.pop_back();
    }
    used_bytes_ += estimate_bytes(item);
    if (used_bytes_ > item_memory_.get_bytes())
      item_memory_.add_bytes(used_bytes_ - item_memory_.get_bytes());
    heap.push_back(std::move(item));
    std::push_heap(heap.begin(), heap.end());
  }

  // Must follow the last add_item() and precede get_items().
  void sort_items() {
    InterruptPoller poller;
    for (std::vector<Item>& heap : heaps_) {
      for (auto end = heap.end(); end != heap.begin(); poller.add_cost(1024))
        std::pop_heap(heap.begin(), end--);
    }
  }
  std::span<const Item> get_items(size_t cluster_index) const { return heaps_[cluster_index]; }

 private:
  // A vector's capacity is up to twice its size.
  static size_t estimate_bytes(const Item& item) { return 2 * sizeof(Item) + item.get_heap_bytes(); }

  MemoryReservation memory_;
  MemoryReservation item_memory_;
  size_t used_bytes_ = 0;
  size_t max_item_count_;
  std::vector<std::vector<Item>> heaps_;
};

}  // namespace pgc::report
