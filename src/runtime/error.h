// The exception type of the core library, and message formatting.
#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace pgc {

// Each code maps to one SQLSTATE (see pg/bridge/error_boundary.cpp).
enum class ErrorCode {
  invalid_parameter,
  invalid_text,
  invalid_binary,
  data_exception,
  null_value,
  out_of_range,
  undefined_column,
  ambiguous_column,
  datatype_mismatch,
  feature_not_supported,
  unique_violation,
  duplicate_table,
  undefined_table,
  object_not_in_prerequisite_state,
  serialization_failure,
  limit_exceeded,
  out_of_memory,
  internal,
};

struct Message {
  std::string text;
  std::string hint;
  std::string detail;
};

class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string_view text, std::string_view hint = {}, std::string_view detail = {});

  const char* what() const noexcept override;
  ErrorCode get_code() const { return code_; }
  const Message& get_message() const { return message_; }

 private:
  ErrorCode code_;
  Message message_;
};

// A type-erased string or number, so that all messages use one compiled formatter.
class TextPart {
 public:
  explicit TextPart(std::string_view text) : kind_(Kind::text), text_(text) {}
  explicit TextPart(double value) : kind_(Kind::real), real_(value) {}
  explicit TextPart(std::signed_integral auto value) : kind_(Kind::signed_integer), signed_(value) {}
  explicit TextPart(std::unsigned_integral auto value) : kind_(Kind::unsigned_integer), unsigned_(value) {}

  void append_to(std::string& text) const;

 private:
  enum class Kind : uint8_t { text, real, signed_integer, unsigned_integer };

  Kind kind_;
  union {
    std::string_view text_;
    double real_;
    int64_t signed_;
    uint64_t unsigned_;
  };
};

std::string concatenate_parts(std::initializer_list<TextPart> parts);

// Concatenates strings and numbers. A double has up to 15 significant digits.
template <class... Parts>
std::string concat(const Parts&... parts) {
  return concatenate_parts({TextPart(parts)...});
}

// Appends the concatenation of `parts` to a comma-separated `list`.
template <class... Parts>
void append_list_item(std::string& list, const Parts&... parts) {
  list += concat(list.empty() ? "" : ", ", parts...);
}

// Truncates UTF-8 `text` to `max_bytes` at a character boundary, and appends "..." if it was longer.
std::string truncate_text(std::string_view text, size_t max_bytes = 200);
std::string format_quoted(std::string_view name);
// "1 row", "2 rows".
std::string format_count(size_t count, std::string_view noun);
// "a", "a or b", "a, b or c"; a long list ends in "and 3 more".
std::string join_items(std::span<const std::string> items, std::string_view conjunction = "and");

}  // namespace pgc
