// Assigns dense IDs to the distinct keys of a source of pairs, with the equality semantics of GROUP BY.
// Integers, UUIDs and text that compares bytewise take a faster and more compact path than other types.
#pragma once

#include <optional>

#include "pg/input/group_table.h"
#include "pg/input/key_store.h"

namespace pgc::pg {

class KeyDictionary {
 public:
  // An integer key must have type bigint.
  explicit KeyDictionary(const Attribute& key);

  // Keys are looked up in batches, so that their cache misses overlap. `key` is not NULL. May raise a
  // PostgreSQL error, and allocates in CurrentMemoryContext.
  void enqueue_key(Datum key);
  bool is_batch_full() const { return pending_.size() >= 128 || pending_bytes_.size() >= 65'536; }
  // The IDs of the enqueued keys, in order, valid until the next call. A new key gets the next ID.
  std::span<const uint32_t> resolve_batch();
  // Frees the hash table. No key may be added afterwards.
  void finish();

  const Attribute& get_attribute() const { return attribute_; }
  size_t size() const { return other_keys_ ? other_keys_->group_count() : values_.size(); }
  // Valid until the next key is added.
  Datum get_datum(uint32_t id) const;
  // Hints for get_datum(), in this order, with some work between them.
  void prefetch_value(uint32_t id) const;
  void prefetch_bytes(uint32_t id) const;
  // The text form, in the database encoding. Thread-safe.
  std::string format_key(uint32_t id) const;

 private:
  enum class Kind : uint8_t { integer, uuid, text, other };

  struct PendingKey {
    // For an integer, set by resolve_batch().
    uint64_t hash;
    // The integer, the ID in `other_keys_`, or the end offset in `pending_bytes_`.
    int64_t value;
  };

  bool has_bytes() const { return kind_ == Kind::uuid || kind_ == Kind::text; }
  uint64_t hash_integer(int64_t value) const;
  void enqueue_bytes(std::string_view bytes);
  void reserve_slots(size_t key_count);
  uint32_t get_or_add_key(PendingKey key, std::string_view bytes);
  std::string_view get_bytes(uint32_t id) const;

  Attribute attribute_;
  Kind kind_;
  IdHashTable table_;
  // Of the integer keys, including the pending ones.
  int64_t min_integer_ = INT64_MAX;
  int64_t max_integer_ = INT64_MIN;
  // The range of the integer keys is shorter than the table, as with IDs from a sequence. A key is then its
  // own hash, and no two keys collide.
  bool is_direct_ = false;
  Buffer<PendingKey> pending_;
  Buffer<char> pending_bytes_;
  Buffer<uint32_t> resolved_ids_;
  // By ID: the integer, or the offset of a varlena in `bytes_`.
  Buffer<int64_t> values_;
  Buffer<char> bytes_;
  // These two are for Kind::other.
  std::optional<GroupTable> other_keys_;
  std::optional<KeyStore> other_texts_;
};

}  // namespace pgc::pg
