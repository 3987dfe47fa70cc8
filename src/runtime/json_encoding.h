// The binary encoding of a JSON value, which docs/models.md specifies: a type byte, the payload's size unless
// the type implies it, and the payload. Numbers are little-endian and unaligned. There are no offsets, and
// each size is checked against its container when it is read, so reading corrupt bytes is safe.
#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/json.h"

namespace pgc {

static_assert(std::endian::native == std::endian::little, "numbers are stored little-endian");

// These values are stored.
enum class JsonType : uint8_t {
  null = 0,
  false_value = 1,
  true_value = 2,
  int8 = 3,
  int32 = 4,
  int64 = 5,
  float32 = 6,
  float64 = 7,
  // Has a 1-byte size. All later types have a 4-byte size.
  short_string = 8,
  string = 9,
  bytes = 10,
  // A nonempty array of only floating-point numbers and nulls. A null is stored as NaN.
  float32_array = 11,
  float64_array = 12,
  array = 13,
  // Alternating keys and values, in strictly ascending order of key.
  object = 14,
  // Never stored. An object under construction: members are in any order, and the last of a key is valid.
  unsorted_object = 15,
};

inline constexpr size_t kMaxJsonDepth = 16;
inline constexpr size_t kMaxJsonHeaderBytes = 1 + sizeof(uint32_t);

[[noreturn]] void throw_invalid_encoding(std::string_view reason);
[[noreturn]] void throw_model_size_limit();

template <class T>
T load_unaligned(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// With interrupt checks. Returns the end of the output.
char* copy_bytes(std::span<const char> bytes, char* output);

// Adding zero drops the sign of -0, which jsonb would not keep.
inline double normalize_number(double number) {
  return std::isfinite(number) ? number + 0.0 : std::numeric_limits<double>::quiet_NaN();
}

// Also true for NaN and infinity.
inline bool is_exact_float(double value) {
  return !std::isfinite(value) ||
         (std::abs(value) <= std::numeric_limits<float>::max() && static_cast<float>(value) == value);
}

constexpr bool is_integer_type(JsonType type) { return type >= JsonType::int8 && type <= JsonType::int64; }
constexpr bool is_float_type(JsonType type) { return type == JsonType::float32 || type == JsonType::float64; }
constexpr bool is_float_array_type(JsonType type) {
  return type == JsonType::float32_array || type == JsonType::float64_array;
}
// `type` is a float array type.
constexpr size_t get_item_bytes(JsonType type) {
  return type == JsonType::float32_array ? sizeof(float) : sizeof(double);
}

// `value` has an integer type.
int64_t decode_integer(JsonView value);
// Empty unless `value` is a number.
std::optional<double> decode_number(JsonView value);

struct JsonHeader {
  JsonType type;
  size_t header_bytes;
  size_t payload_bytes;

  size_t get_total_bytes() const { return header_bytes + payload_bytes; }
};

// `bytes` starts with a value's header, and need not contain its payload.
JsonHeader decode_json_header(std::string_view bytes);
// Removes the first value from `bytes` and returns it.
JsonView consume_json_value(std::string_view& bytes, std::string_view name);
// `bytes` is exactly one value. Takes constant time, and does not validate the payload.
JsonView decode_json(std::string_view bytes, std::string_view name = "the value");
// Throws unless `value` has the encoding that a Json gives its content, and has a text form.
void validate_json_encoding(JsonView value);

// Iterates over the items of an array, or the members of an object in stored order.
class JsonCursor {
 public:
  explicit JsonCursor(JsonView container) : container_(container), remaining_(container.get_payload()) {}

  bool has_next() const { return !remaining_.empty(); }
  // A member is named by its key, and an item like its array.
  JsonView read_next();

 private:
  JsonView container_;
  std::string_view remaining_;
  InterruptPoller poller_;
};

// The encoding of `value`, as a size that is known before it is written.
class JsonEncoder {
 public:
  explicit JsonEncoder(JsonView value);

  size_t size() const;
  // Writes size() bytes.
  void write(char* output) const;
  void append_to(Buffer<char>& output) const;

 private:
  JsonView value_;
  size_t payload_bytes_;
  // Only for an unsorted object.
  std::vector<JsonView> sorted_members_;
};

}  // namespace pgc
