#include "runtime/error.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace pgc {
namespace {

std::string format_real(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::array<char, 32> digits{};
  const auto end = std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, 15);
  return {digits.data(), end.ptr};
}

}  // namespace

Error::Error(ErrorCode code, std::string_view text, std::string_view hint, std::string_view detail)
    : code_(code), message_{std::string(text), std::string(hint), std::string(detail)} {}

const char* Error::what() const noexcept { return message_.text.c_str(); }

void TextPart::append_to(std::string& text) const {
  switch (kind_) {
    case Kind::text:
      text += text_;
      return;
    case Kind::real:
      text += format_real(real_);
      return;
    case Kind::signed_integer:
      text += std::to_string(signed_);
      return;
    case Kind::unsigned_integer:
      text += std::to_string(unsigned_);
      return;
  }
}

std::string concatenate_parts(std::initializer_list<TextPart> parts) {
  std::string text;
  for (const TextPart& part : parts) part.append_to(text);
  return text;
}

std::string truncate_text(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  size_t end = max_bytes;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0) == 0x80) --end;
  return concat(text.substr(0, end), "...");
}

std::string format_quoted(std::string_view name) { return concat("\"", truncate_text(name), "\""); }

std::string format_count(size_t count, std::string_view noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

std::string join_items(std::span<const std::string> items, std::string_view conjunction) {
  constexpr size_t kMaxShownItems = 14;
  const size_t shown_count = std::min(items.size(), kMaxShownItems);
  std::string text;
  for (size_t i = 0; i < shown_count; ++i) {
    if (i > 0) text += i + 1 == items.size() ? concat(" ", conjunction, " ") : ", ";
    text += items[i];
  }
  if (shown_count < items.size()) text += concat(" ", conjunction, " ", items.size() - shown_count, " more");
  return text;
}

}  // namespace pgc
