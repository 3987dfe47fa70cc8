// Hash tables with open addressing and linear probing that store 32-bit IDs. Their memory is budgeted, and
// rehashing is interruptible.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/buffer.h"
#include "runtime/error.h"

namespace pgc {

// The slots alone: the caller stores the keys, and resizes the table so that a slot is always empty.
class IdHashTable {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  size_t slot_count() const { return slots_.size(); }
  // Removes all IDs. `new_slot_count` must be a power of two.
  void reset_slots(size_t new_slot_count) { slots_.assign(new_slot_count, kAbsent); }
  // The first slot that is probed for `hash`, for prefetching.
  const uint32_t* get_initial_slot(uint64_t hash) const { return &slots_[hash & (slots_.size() - 1)]; }

  // The first ID in the probe sequence of `hash` for which is_match(id) is true, or kAbsent.
  template <class IsMatch>
  uint32_t find_id(uint64_t hash, const IsMatch& is_match) const {
    for (size_t slot_index = hash;; ++slot_index) {
      const uint32_t id = slots_[slot_index & (slots_.size() - 1)];
      if (id == kAbsent || is_match(id)) return id;
    }
  }

  // The key of `id` must not be in the table.
  void insert_id(uint64_t hash, uint32_t id) {
    const size_t mask = slots_.size() - 1;
    size_t slot_index = hash & mask;
    while (slots_[slot_index] != kAbsent) slot_index = (slot_index + 1) & mask;
    slots_[slot_index] = id;
  }

 private:
  Buffer<uint32_t> slots_;
};

// Assigns the IDs 0, 1, ... to distinct keys in insertion order. The low bits of Hash()(key) must be uniform.
// The load factor is at most 1/2, and a large table grows by kGrowthFactor, a power of two.
template <class Key, class Hash, size_t kGrowthFactor = 2>
class DenseIdMap {
 public:
  static constexpr uint32_t kAbsent = IdHashTable::kAbsent;

  size_t size() const { return keys_.size(); }
  // Indexed by ID.
  const Buffer<Key>& get_keys() const { return keys_; }

  uint32_t find(Key key) const {
    return find_if(key, [](uint32_t) { return true; });
  }
  // Returns the ID of `key`, which must equal itself, and inserts it if it is absent.
  uint32_t add(Key key) {
    const uint32_t id = find(key);
    if (id != kAbsent) [[likely]] {
      return id;
    }
    return append_key(key);
  }

  // For keys that are hashes of values stored elsewhere, and so may repeat: is_match(id) compares the values.
  template <class IsMatch>
  uint32_t find_if(Key key, const IsMatch& is_match) const {
    if (table_.slot_count() == 0) return kAbsent;
    return table_.find_id(Hash()(key), [&](uint32_t id) { return keys_[id] == key && is_match(id); });
  }
  // Assigns the next ID to `key`, even if an equal key is present.
  uint32_t append_key(Key key) {
    if (size() == kAbsent)
      throw Error(ErrorCode::limit_exceeded, "number of distinct values exceeds the maximum of 4294967295");
    if (2 * size() >= table_.slot_count()) grow_table();
    const auto id = static_cast<uint32_t>(size());
    keys_.push_back(key);
    table_.insert_id(Hash()(key), id);
    return id;
  }

 private:
  void grow_table() {
    // Small tables are kept sparse, since a second probe is a mispredicted branch.
    const size_t factor = table_.slot_count() < 4096 ? 8 : kGrowthFactor;
    table_.reset_slots(std::max<size_t>(64, factor * table_.slot_count()));
    for_each_index({0, size()}, 64, [&](size_t id) { table_.insert_id(Hash()(keys_[id]), id); });
  }

  Buffer<Key> keys_;
  IdHashTable table_;
};

}  // namespace pgc
