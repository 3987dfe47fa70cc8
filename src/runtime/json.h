// JSON values, the storage format of methods and models. A value is held in the binary encoding of
// json_encoding.h, so a view reads a stored value in place, and only the parts that are accessed.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/matrix.h"
#include "runtime/memory_budget.h"

namespace pgc {

enum class JsonType : uint8_t;

// Non-owning view of a value, valid until its Json is modified or destroyed. Each accessor throws an error
// that includes `name` if the value has the wrong type or is out of range.
class JsonView {
 public:
  JsonView(JsonType type, std::string_view payload, std::string_view name)
      : type_(type), payload_(payload), name_(name) {}

  JsonType get_type() const { return type_; }
  std::string_view get_payload() const { return payload_; }
  std::string_view get_name() const { return name_; }
  JsonView with_name(std::string_view name) const { return {type_, payload_, name}; }
  bool is_null() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  JsonView operator[](std::string_view key) const;
  // Returns nullopt if the member `key` is absent or null.
  std::optional<JsonView> find(std::string_view key) const;
  // In ascending order of name.
  std::vector<JsonView> get_members() const;
  size_t count_items(size_t min_size, size_t max_size) const;
  std::vector<JsonView> get_items(size_t min_size, size_t max_size) const;

  bool get_boolean() const;
  std::string get_string() const { return std::string(get_string_view()); }
  std::string_view get_string_view() const;
  // The index of the string in `names`, compared case-insensitively.
  size_t parse_enum(std::span<const std::string_view> names) const;
  int64_t get_integer(int64_t min_value, int64_t max_value) const;
  double get_number() const;
  double get_number(double min_value, double max_value) const;
  double get_number_above(double bound) const;
  // JSON has no NaN, so it is written as null.
  double get_number_or_nan() const;
  Buffer<double> get_numbers(size_t min_size, size_t max_size) const;
  // Reads an array of exactly `numbers.size()` numbers. Much faster than get_items().
  void read_numbers(std::span<double> numbers, double min_value, double max_value,
                    bool is_null_nan = false) const;
  // Rows of equal length, with magnitudes up to limits::kMaxMagnitude. A `column_count` of 0 accepts any
  // length.
  Matrix get_matrix(size_t min_rows, size_t max_rows, size_t column_count = 0,
                    bool is_null_nan = false) const;

  [[noreturn]] void throw_invalid(std::string_view expected) const;

 private:
  JsonType type_;
  std::string_view payload_;
  std::string_view name_;
};

// The inverse of JsonView::parse_enum.
template <class Enum>
std::string_view get_enum_name(Enum value, std::span<const std::string_view> names) {
  return names[static_cast<size_t>(value)];
}

// An owned JSON value.
class Json {
 public:
  Json();
  // NOLINTBEGIN(google-explicit-constructor): implicit conversions allow set("k", 3).
  Json(bool value);
  Json(int64_t value);
  Json(std::integral auto value) : Json(static_cast<int64_t>(value)) {}
  // A number that is not finite becomes null, also in an array.
  Json(double value);
  Json(std::string_view text);
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(std::span<const double> numbers);
  Json(const Buffer<double>& numbers) : Json(std::span<const double>(numbers)) {}
  Json(const Matrix& matrix);
  // NOLINTEND(google-explicit-constructor)
  explicit Json(JsonView source);
  // Takes an encoded payload. For the code that implements the encoding.
  Json(JsonType type, Buffer<char> payload);
  Json(Json&& other) noexcept;
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json make_object();
  static Json make_array();
  // Unlike Json(double), keeps NaN and infinity, so that the accessor that rejects them can name them.
  static Json make_unvalidated(double value);
  static Json parse(std::string_view text);

  // Both take time proportional to the size of the argument.
  Json& set(std::string_view key, Json value);
  Json& push_back(Json item);

  JsonView get_view(std::string_view name = "the value") const;
  // Object members are sorted, so equal documents yield equal text. Throws if the text exceeds
  // limits::kMaxModelBytes.
  Buffer<char> serialize() const;

 private:
  template <class T>
  void set_scalar(JsonType type, T value);
  void append_number(double number);
  void unpack_numbers();

  JsonType type_{};
  // A scalar or a short string is stored inline, and any other value in `payload_`.
  uint8_t inline_size_ = 0;
  std::array<char, 22> inline_payload_{};
  Buffer<char> payload_;
};

}  // namespace pgc
