// The keys of a source's rows, kept to be returned as `id`.
#pragma once

#include <compare>
#include <string_view>

#include "pg/input/field_reader.h"

namespace pgc::pg {

class KeyStore {
 public:
  // `result_type` is bigint, uuid or text. Throws if `key` cannot be returned as that type.
  KeyStore(const Attribute& key, Oid result_type);

  // These two may raise a PostgreSQL error, and allocate in the current context.
  void add_key(Datum value, bool is_null);
  Datum get_datum(size_t row) const;
  void clear() {
    nulls_.clear();
    integers_or_offsets_.clear();
    bytes_.clear();
  }
  bool is_null(size_t row) const { return nulls_[row]; }
  // For a uuid or text result; text is in the database encoding. Empty for NULL.
  std::string_view get_text(size_t row) const;
  // An order that depends on the keys alone.
  std::strong_ordering compare(size_t a, size_t b) const;

 private:
  // For a floating-point or numeric key. Throws unless `value` is an integer.
  int64_t convert_to_integer(Datum value) const;

  std::string name_;
  Oid key_type_;
  Oid result_type_;
  FmgrInfo output_function_{};
  Buffer<bool> nulls_;
  // For each row, the integer key, or the end offset of the key in bytes_.
  Buffer<int64_t> integers_or_offsets_;
  Buffer<char> bytes_;
};

}  // namespace pgc::pg
