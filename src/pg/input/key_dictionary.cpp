#include "pg/input/key_dictionary.h"

#include "pg/bridge/error_boundary.h"
#include "runtime/random.h"

namespace pgc::pg {

KeyDictionary::KeyDictionary(const Attribute& key) : attribute_(key), kind_(Kind::other) {
  if (key.type == INT8OID) {
    kind_ = Kind::integer;
  } else if (key.type == UUIDOID) {
    kind_ = Kind::uuid;
  } else if (key.type == TEXTOID && key.collation != InvalidOid &&
             call_postgres([&] { return get_collation_isdeterministic(key.collation); })) {
    kind_ = Kind::text;
  } else {
    other_keys_.emplace(std::vector{key});
    other_texts_.emplace(key, TEXTOID);
  }
}

void KeyDictionary::enqueue_key(Datum key) {
  if (kind_ == Kind::integer) {
    min_integer_ = std::min<int64_t>(min_integer_, DatumGetInt64(key));
    max_integer_ = std::max<int64_t>(max_integer_, DatumGetInt64(key));
    return pending_.push_back({0, DatumGetInt64(key)});
  }
  if (kind_ == Kind::uuid)
    return enqueue_bytes({reinterpret_cast<const char*>(DatumGetUUIDP(key)->data), UUID_LEN});
  if (kind_ == Kind::text) {
    const text* value = DatumGetTextPP(key);
    return enqueue_bytes({VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)});
  }
  constexpr bool kIsNull = false;
  const size_t key_count = size();
  const uint32_t id = other_keys_->get_or_add_group(&key, &kIsNull);
  if (id == key_count) other_texts_->add_key(key, false);
  pending_.push_back({0, id});
}

uint64_t KeyDictionary::hash_integer(int64_t value) const { return is_direct_ ? value : mix64(value); }

void KeyDictionary::enqueue_bytes(std::string_view bytes) {
  pending_bytes_.append(bytes);
  pending_.push_back({hash_bytes(bytes), std::ssize(pending_bytes_)});
}

std::span<const uint32_t> KeyDictionary::resolve_batch() {
  resolved_ids_.clear();
  if (kind_ == Kind::other) {
    for (const PendingKey& key : pending_) resolved_ids_.push_back(key.value);
  } else {
    reserve_slots(size() + pending_.size());
    for (PendingKey& key : pending_) {
      if (kind_ == Kind::integer) key.hash = hash_integer(key.value);
      __builtin_prefetch(table_.get_initial_slot(key.hash));
    }
    for (const auto prefetch : {&KeyDictionary::prefetch_value, &KeyDictionary::prefetch_bytes}) {
      if (is_direct_) break;
      for (const PendingKey& key : pending_) {
        if (const uint32_t id = *table_.get_initial_slot(key.hash); id != IdHashTable::kAbsent)
          (this->*prefetch)(id);
      }
    }
    int64_t begin = 0;
    for (const PendingKey& key : pending_) {
      const int64_t end = has_bytes() ? key.value : 0;
      resolved_ids_.push_back(get_or_add_key(
          key, {pending_bytes_.data() + std::exchange(begin, end), pending_bytes_.data() + end}));
    }
  }
  pending_.clear();
  pending_bytes_.clear();
  return resolved_ids_;
}

// Keeps the load factor at most 1/2, unless keys cannot collide.
void KeyDictionary::reserve_slots(size_t key_count) {
  const uint64_t integer_range = static_cast<uint64_t>(max_integer_) - static_cast<uint64_t>(min_integer_);
  if (is_direct_ ? integer_range < table_.slot_count() : 2 * key_count <= table_.slot_count()) return;
  table_.reset_slots(std::bit_ceil(4 * key_count));
  is_direct_ = kind_ == Kind::integer && integer_range < table_.slot_count();
  constexpr size_t kBatchSize = 64;
  for_each_index({0, (size() + kBatchSize - 1) / kBatchSize}, 128 * kBatchSize, [&](size_t batch) {
    const size_t first_id = batch * kBatchSize;
    const size_t count = std::min(kBatchSize, size() - first_id);
    std::array<uint64_t, kBatchSize> hashes;
    for (size_t i = 0; i < count; ++i) {
      hashes[i] = has_bytes() ? hash_bytes(get_bytes(first_id + i)) : hash_integer(values_[first_id + i]);
      __builtin_prefetch(table_.get_initial_slot(hashes[i]));
    }
    for (size_t i = 0; i < count; ++i) table_.insert_id(hashes[i], first_id + i);
  });
}

uint32_t KeyDictionary::get_or_add_key(PendingKey key, std::string_view bytes) {
  const uint32_t id = table_.find_id(key.hash, [&](uint32_t other) {
    return has_bytes() ? get_bytes(other) == bytes : is_direct_ || values_[other] == key.value;
  });
  if (id != IdHashTable::kAbsent) return id;
  values_.push_back(has_bytes() ? std::ssize(bytes_) : key.value);
  if (has_bytes()) {
    char* value = bytes_.append_uninitialized(INTALIGN(VARHDRSZ + bytes.size()));
    SET_VARSIZE(value, VARHDRSZ + bytes.size());
    std::ranges::copy(bytes, value + VARHDRSZ);
  }
  table_.insert_id(key.hash, size() - 1);
  return size() - 1;
}

void KeyDictionary::prefetch_value(uint32_t id) const {
  if (kind_ != Kind::other) __builtin_prefetch(&values_[id]);
}

void KeyDictionary::prefetch_bytes(uint32_t id) const {
  if (has_bytes()) __builtin_prefetch(&bytes_[values_[id]]);
}

void KeyDictionary::finish() {
  table_ = {};
  values_.shrink_to_fit();
  bytes_.shrink_to_fit();
}

std::string_view KeyDictionary::get_bytes(uint32_t id) const {
  const char* value = &bytes_[values_[id]];
  return {value + VARHDRSZ, VARSIZE(value) - size_t{VARHDRSZ}};
}

Datum KeyDictionary::get_datum(uint32_t id) const {
  if (kind_ == Kind::integer) return Int64GetDatum(values_[id]);
  if (kind_ == Kind::other) return other_keys_->get_key_values(id)[0].value;
  return PointerGetDatum(kind_ == Kind::uuid ? get_bytes(id).data() : &bytes_[values_[id]]);
}

std::string KeyDictionary::format_key(uint32_t id) const {
  if (kind_ == Kind::integer) return std::to_string(values_[id]);
  if (kind_ == Kind::other) return std::string(other_texts_->get_text(id));
  if (kind_ == Kind::text) return std::string(get_bytes(id));
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string uuid = "00000000-0000-0000-0000-000000000000";
  size_t length = 0;
  for (const unsigned char byte : get_bytes(id)) {
    if (uuid[length] == '-') ++length;
    uuid[length++] = kHexDigits[byte >> 4];
    uuid[length++] = kHexDigits[byte & 15];
  }
  return uuid;
}

}  // namespace pgc::pg
