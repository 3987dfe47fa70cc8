#include "report/plots/markup.h"

#include <bit>
#include <cstdint>

#include "runtime/error.h"
#include "runtime/interrupt.h"

namespace pgc::report {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

bool is_continuation_byte(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

// Removes the first code point from `text` and returns it, or kReplacement if it is invalid in XML.
char32_t consume_code_point(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t expected_length = lead < 0x80 ? 1 : std::countl_one(lead);
  char32_t code = lead < 0x80 ? lead : lead & 0x7F >> expected_length;
  size_t length = 1;
  for (; length < expected_length && length < text.size() && is_continuation_byte(text[length]); ++length)
    code = code << 6 | (text[length] & 0x3F);
  text.remove_prefix(length);
  if (code == '\t' || code == '\n' || code == '\r') return code;
  const bool is_allowed = (code >= 0x20 && code < 0x7F) || (code >= 0xA0 && code < 0xD800) ||
                          (code >= 0xE000 && code < 0xFFFE) || (code >= 0x10000 && code <= 0x10FFFF);
  return is_allowed && length == expected_length && (lead < 0x80 || length > 1) ? code : kReplacement;
}

// In ems.
double estimate_glyph_width(char32_t code) {
  if (code >= 0x80) return code >= 0x1F000 ? 1.4 : code >= 0x900 ? 1.1 : 0.85;
  const auto is_in_set = [&](std::string_view set) {
    return set.find(static_cast<char>(code)) != std::string_view::npos;
  };
  if (is_in_set(" iljI.,:;'|")) return 0.33;
  if (is_in_set("ftr()[]-/\\!")) return 0.42;
  if (is_in_set("mwMW%@")) return 1.02;
  return (code >= 'A' && code <= 'Z') || is_in_set("<>=+&#~^") ? 0.8 : 0.64;
}

}  // namespace

std::string escape_xml(std::string_view utf8) {
  std::string out;
  InterruptPoller poller;
  while (!utf8.empty()) {
    const char32_t code = consume_code_point(utf8);
    if (code == '&') {
      out += "&amp;";
    } else if (code == '<') {
      out += "&lt;";
    } else if (code == '>') {
      out += "&gt;";
    } else if (code < 0x20 || code >= 0x80 || code == '"' || code == '\'') {
      out += concat("&#", static_cast<uint32_t>(code), ";");
    } else {
      out += static_cast<char>(code);
    }
    poller.add_cost(32);
  }
  return out;
}

double estimate_text_width(std::string_view utf8, double font_size) {
  // Longer text is wider than any plot.
  constexpr size_t kMaxBytes = 4096;
  double ems = 0;
  for (utf8 = utf8.substr(0, kMaxBytes); !utf8.empty();)
    ems += estimate_glyph_width(consume_code_point(utf8));
  return ems * font_size;
}

std::string truncate_to_width(std::string_view utf8, double font_size, double max_width) {
  if (estimate_text_width(utf8, font_size) <= max_width) return std::string(utf8);
  constexpr std::string_view kEllipsis = "\u2026";
  double available_width = max_width - estimate_text_width(kEllipsis, font_size);
  size_t tail = utf8.size();
  for (size_t next = tail; next > 0; tail = next) {
    --next;
    while (next > 0 && is_continuation_byte(utf8[next])) --next;
    if (estimate_text_width(utf8.substr(next), font_size) > available_width / 3) break;
  }
  available_width -= estimate_text_width(utf8.substr(tail), font_size);
  std::string_view remaining = utf8.substr(0, tail);
  size_t head = 0;
  while (!remaining.empty() &&
         (available_width -= estimate_glyph_width(consume_code_point(remaining)) * font_size) >= 0)
    head = tail - remaining.size();
  return concat(utf8.substr(0, head), kEllipsis, utf8.substr(tail));
}

std::vector<std::string_view> wrap_to_width(std::string_view utf8, double font_size, double max_width,
                                            size_t max_line_count) {
  std::vector<std::string_view> lines;
  const auto is_within_width = [&](size_t length) {
    return estimate_text_width(utf8.substr(0, length), font_size) <= max_width;
  };
  while (lines.size() + 1 < max_line_count && !is_within_width(utf8.size())) {
    size_t end = utf8.find(' ');
    if (end == std::string_view::npos) break;
    while (is_within_width(utf8.find(' ', end + 1))) end = utf8.find(' ', end + 1);
    lines.push_back(utf8.substr(0, end));
    utf8.remove_prefix(end + 1);
  }
  lines.push_back(utf8);
  return lines;
}

}  // namespace pgc::report
