// A hash table from unordered pairs of clusters to values, with linear probing and a fixed capacity.
#pragma once

#include "runtime/random.h"
#include "runtime/sort.h"

namespace pgc::hierarchy {

template <class Value>
class ClusterPairMap {
 public:
  explicit ClusterPairMap(size_t max_size) : slots_(get_slot_count(max_size), {}) {}

  static size_t estimate_bytes(size_t max_size) { return get_slot_count(max_size) * sizeof(Slot); }

  // Null if the pair is absent. The result is valid until the next removal.
  Value* find_value(uint32_t a, uint32_t b) {
    Slot& slot = slots_[find_slot(make_key(a, b))];
    return slot.key == kEmptyKey ? nullptr : &slot.value;
  }
  void insert_value(uint32_t a, uint32_t b, const Value& value) {
    slots_[find_slot(make_key(a, b))] = {make_key(a, b), value};
  }
  // The pair must be present.
  Value remove_value(uint32_t a, uint32_t b) {
    size_t hole = find_slot(make_key(a, b));
    const Value value = slots_[hole].value;
    // Moves back each later element of the run whose probe sequence passes through the hole.
    for (size_t i = get_next_slot(hole); slots_[i].key != kEmptyKey; i = get_next_slot(i)) {
      const size_t home = get_home_slot(slots_[i].key);
      if (hole < i ? home <= hole || home > i : home <= hole && home > i)
        slots_[std::exchange(hole, i)] = slots_[i];
    }
    slots_[hole] = {};
    return value;
  }

 private:
  // The key of cluster 0 with itself.
  static constexpr uint64_t kEmptyKey = 0;

  struct Slot {
    uint64_t key = kEmptyKey;
    Value value = {};
  };

  static size_t get_slot_count(size_t max_size) { return max_size + max_size / 2 + 1; }
  static uint64_t make_key(uint32_t a, uint32_t b) { return pack_sort_key(std::min(a, b), std::max(a, b)); }

  size_t get_home_slot(uint64_t key) const { return mix64(key) % slots_.size(); }
  size_t get_next_slot(size_t slot) const { return slot + 1 == slots_.size() ? 0 : slot + 1; }
  size_t find_slot(uint64_t key) const {
    size_t slot = get_home_slot(key);
    while (slots_[slot].key != key && slots_[slot].key != kEmptyKey) slot = get_next_slot(slot);
    return slot;
  }

  Buffer<Slot> slots_;
};

}  // namespace pgc::hierarchy
