// Assigns dense IDs to the distinct values of the key columns, with the equality semantics of GROUP BY.
#pragma once

#include <vector>

#include "pg/input/field_reader.h"
#include "runtime/dense_id_map.h"

namespace pgc::pg {

class GroupTable {
 public:
  // Key values are copied into `context`.
  explicit GroupTable(const std::vector<Attribute>& attributes, MemoryContext context = CurrentMemoryContext);

  // Both may raise a PostgreSQL error, and allocate in CurrentMemoryContext. An unseen key creates a group.
  uint32_t get_or_add_group(const Datum* values, const bool* nulls);
  void add_row(const Datum* values, const bool* nulls) {
    row_group_ids_.push_back(get_or_add_group(values, nulls));
  }

  size_t group_count() const { return group_ids_.size(); }
  uint64_t get_hash(size_t group_id) const { return group_ids_.get_keys()[group_id]; }
  std::span<const uint32_t> get_row_group_ids() const { return row_group_ids_; }
  std::span<const NullableDatum> get_key_values(size_t group_id) const {
    return {values_.data() + group_id * key_columns_.size(), key_columns_.size()};
  }

 private:
  struct KeyColumn {
    TypeCacheEntry* type;
    Oid collation;
    FmgrInfo* hash_function;
  };

  struct IdentityHash {
    uint64_t operator()(uint64_t key_hash) const { return key_hash; }
  };

  uint64_t hash_key(const Datum* values, const bool* nulls) const;
  bool has_key(size_t group_id, const Datum* values, const bool* nulls) const;
  void copy_key(const Datum* values, const bool* nulls);

  MemoryContext context_;
  MemoryReservation copy_reservation_;
  std::vector<KeyColumn> key_columns_;
  Buffer<uint32_t> row_group_ids_;
  // The keys are the results of hash_key.
  DenseIdMap<uint64_t, IdentityHash, 4> group_ids_;
  // One value per key column for each group.
  Buffer<NullableDatum> values_;
};

}  // namespace pgc::pg
