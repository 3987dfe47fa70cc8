// Assigns dense IDs to distinct row keys in insertion order.
#pragma once

#include <optional>

#include "pg/input/group_table.h"
#include "runtime/dense_id_map.h"

namespace pgc::pg {

// Looks up keys in batches, so that their cache misses overlap.
class IntegerIdMap {
 public:
  Buffer<uint32_t> get_or_add_ids(std::span<const int64_t> keys);
  size_t size() const { return keys_.size(); }
  int64_t get_key(uint32_t id) const { return keys_[id]; }

 private:
  void choose_direct_range(std::span<const int64_t> keys);
  uint64_t get_offset(int64_t key) const {
    return static_cast<uint64_t>(key) - static_cast<uint64_t>(range_start_);
  }
  bool is_direct(int64_t key) const { return get_offset(key) < direct_ids_.size(); }
  void reserve_slots(size_t key_count);
  uint32_t get_or_add_id(int64_t key);

  Buffer<int64_t> keys_;
  int64_t range_start_ = 0;
  // The ID of key range_start_ + i, or IdHashTable::kAbsent. Keys from a sequence are dense, and need no
  // hashing.
  Buffer<uint32_t> direct_ids_;
  // The IDs of all other keys. The load factor is at most 2/3.
  IdHashTable table_;
  size_t hashed_count_ = 0;
};

// For example, (country, id)=(DE, 7).
std::string format_key_values(const std::vector<Attribute>& columns, std::span<const NullableDatum> key);

class KeyIndex {
 public:
  // Key values are copied into CurrentMemoryContext.
  explicit KeyIndex(const std::vector<Attribute>& columns);

  // Throws if a value is NULL. May raise a PostgreSQL error, and allocate in CurrentMemoryContext.
  void add(const Datum* values, const bool* nulls);
  // The IDs of the keys added since the previous call, in the order of the calls to add().
  Buffer<uint32_t> extract_ids();

  size_t key_count() const { return generic_keys_ ? generic_keys_->group_count() : integer_keys_.size(); }
  // The result is valid until the next call.
  std::span<const NullableDatum> get_key_values(uint32_t id);
  std::string format_key(uint32_t id) { return format_key_values(columns_, get_key_values(id)); }

 private:
  [[noreturn]] void throw_null_key(size_t column_index) const;

  std::vector<Attribute> columns_;
  std::optional<GroupTable> generic_keys_;
  Buffer<uint32_t> ids_;

  // The fast path for a single integer column.
  Oid integer_type_ = InvalidOid;
  Buffer<int64_t> pending_keys_;
  IntegerIdMap integer_keys_;
  NullableDatum result_buffer_{};
};

}  // namespace pgc::pg
