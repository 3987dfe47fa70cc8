// An array of numbers that grows with the row count, saved as {"type": "float32", "bytes": <base64>} in the
// narrowest type that holds every value exactly. NaN and infinity are preserved.
#pragma once

#include "runtime/json.h"

namespace pgc {

// These templates are instantiated for double, float and int32_t.
template <class T>
Json encode_typed_array(std::span<const T> values);
template <class T>
Json encode_typed_array(const Buffer<T>& values) {
  return encode_typed_array(std::span<const T>(values));
}
// The bytes per value that encode_typed_array() uses.
template <class T>
size_t compute_typed_item_bytes(std::span<const T> values);

// Also reads the plain base64 of doubles, which is what format 1 contains.
class TypedArrayReader {
 public:
  // Throws unless `saved` has exactly `count` values, so that the caller can then allocate that many.
  TypedArrayReader(JsonView saved, size_t count);

  // Whether T can represent every value of the stored type.
  template <class T>
  bool can_read() const;
  // Throws unless can_read<T>(). The caller validates the range of the values.
  template <class T>
  void read_values(std::span<T> values) const;

 private:
  JsonView saved_;
  size_t type_index_;
  // Empty unless `saved` was parsed from text.
  Buffer<std::byte> decoded_;
  const char* items_;
};

template <class T>
Buffer<T> decode_typed_array(JsonView saved, size_t count) {
  const TypedArrayReader reader(saved, count);
  Buffer<T> values(count);
  reader.read_values<T>(values);
  return values;
}

}  // namespace pgc
