#include "pg/refresh/key_index.h"

#include <bit>

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "runtime/limits.h"
#include "runtime/random.h"

namespace pgc::pg {
namespace {

int64_t get_integer_key(Datum value, Oid type) {
  return type == INT8OID   ? DatumGetInt64(value)
         : type == INT4OID ? DatumGetInt32(value)
                           : DatumGetInt16(value);
}

}  // namespace

void IntegerIdMap::choose_direct_range(std::span<const int64_t> keys) {
  int64_t min_key = keys[0];
  int64_t max_key = keys[0];
  for_each_index({0, keys.size()}, 2, [&](size_t i) {
    min_key = std::min(min_key, keys[i]);
    max_key = std::max(max_key, keys[i]);
  });
  range_start_ = min_key;
  const bool is_dense = get_offset(max_key) < 3 * keys.size();
  if (is_dense) direct_ids_.assign(get_offset(max_key) + 1, IdHashTable::kAbsent);
  reserve_slots(is_dense ? 0 : keys.size());
  keys_.reserve(keys.size());
}

void IntegerIdMap::reserve_slots(size_t key_count) {
  if (3 * key_count < 2 * table_.slot_count()) return;
  // Releasing the old slots first lowers the peak memory.
  table_ = {};
  table_.reset_slots(std::bit_ceil(2 * key_count + 4096));
  for_each_index({0, hashed_count_ > 0 ? size() : 0}, 128, [&](size_t id) {
    if (!is_direct(keys_[id])) table_.insert_id(mix64(keys_[id]), id);
  });
}

inline uint32_t IntegerIdMap::get_or_add_id(int64_t key) {
  const auto new_id = static_cast<uint32_t>(size());
  if (is_direct(key)) {
    uint32_t& id = direct_ids_[get_offset(key)];
    if (id != IdHashTable::kAbsent) return id;
    keys_.push_back(key);
    id = new_id;
    return new_id;
  }
  const uint64_t hash = mix64(key);
  const uint32_t id = table_.find_id(hash, [&](uint32_t candidate_id) { return keys_[candidate_id] == key; });
  if (id != IdHashTable::kAbsent) return id;
  keys_.push_back(key);
  table_.insert_id(hash, new_id);
  ++hashed_count_;
  return new_id;
}

Buffer<uint32_t> IntegerIdMap::get_or_add_ids(std::span<const int64_t> keys) {
  constexpr size_t kPrefetchDistance = 16;
  if (keys_.empty() && !keys.empty()) choose_direct_range(keys);
  Buffer<uint32_t> ids(keys.size());
  size_t predicted_id = 0;
  for_each_index({0, keys.size()}, 64, [&](size_t i) {
    // A source usually returns its rows in the same order as in the previous run.
    if (predicted_id >= size() || keys_[predicted_id] != keys[i]) {
      reserve_slots(hashed_count_ + 1);
      const int64_t later_key = keys[std::min(i + kPrefetchDistance, keys.size() - 1)];
      __builtin_prefetch(is_direct(later_key) ? &direct_ids_[get_offset(later_key)]
                                              : table_.get_initial_slot(mix64(later_key)));
      predicted_id = get_or_add_id(keys[i]);
    }
    ids[i] = predicted_id++;
  });
  return ids;
}

KeyIndex::KeyIndex(const std::vector<Attribute>& columns) : columns_(columns) {
  const Oid type = call_postgres([&] { return getBaseType(columns[0].type); });
  if (columns.size() == 1 && (type == INT2OID || type == INT4OID || type == INT8OID)) {
    integer_type_ = type;
  } else {
    generic_keys_.emplace(columns);
  }
}

void KeyIndex::throw_null_key(size_t column_index) const {
  throw Error(
      ErrorCode::null_value,
      concat("key column ", format_quoted(columns_[column_index].name), " of the source must not be NULL"),
      "Exclude such rows in a source query, or specify another \"key\".");
}

void KeyIndex::add(const Datum* values, const bool* nulls) {
  for (size_t c = 0; c < columns_.size(); ++c) {
    if (nulls[c]) throw_null_key(c);
  }
  if (key_count() + pending_keys_.size() >= 2 * limits::kMaxRows)
    throw Error(ErrorCode::limit_exceeded,
                concat("total number of keys in the source and the target exceeds the maximum of ",
                       2 * limits::kMaxRows));
  generic_keys_ ? ids_.push_back(generic_keys_->get_or_add_group(values, nulls))
                : pending_keys_.push_back(get_integer_key(values[0], integer_type_));
}

Buffer<uint32_t> KeyIndex::extract_ids() {
  if (generic_keys_) return std::move(ids_);
  return integer_keys_.get_or_add_ids(std::exchange(pending_keys_, {}));
}

std::span<const NullableDatum> KeyIndex::get_key_values(uint32_t id) {
  if (generic_keys_) return generic_keys_->get_key_values(id);
  result_buffer_.value = Int64GetDatum(integer_keys_.get_key(id));
  return {&result_buffer_, 1};
}

std::string format_key_values(const std::vector<Attribute>& columns, std::span<const NullableDatum> key) {
  std::string names;
  std::string values;
  for (size_t c = 0; c < columns.size(); ++c) {
    const char* text = key[c].isnull ? "null" : call_postgres([&] {
      Oid output_function = InvalidOid;
      bool is_varlena = false;
      getTypeOutputInfo(columns[c].type, &output_function, &is_varlena);
      return OidOutputFunctionCall(output_function, key[c].value);
    });
    names += concat(c > 0 ? ", " : "", columns[c].name);
    values += concat(c > 0 ? ", " : "", truncate_text(convert_to_utf8(text)));
  }
  return concat("(", names, ")=(", values, ")");
}

}  // namespace pgc::pg
