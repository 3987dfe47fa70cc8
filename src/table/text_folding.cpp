#include "table/text_folding.h"

#include <algorithm>
#include <bit>

#include "runtime/interrupt.h"
#include "table/case_folding_data.h"

namespace pgc {
namespace {

struct DecodedCharacter {
  // 0 for an invalid sequence, whose byte_count is 1.
  char32_t code_point;
  size_t byte_count;
};

bool is_continuation_byte(char byte) { return (byte & 0xC0) == 0x80; }

// `text` must not be empty.
DecodedCharacter decode_first_character(std::string_view text) {
  const auto lead_byte = static_cast<unsigned char>(text[0]);
  if (lead_byte < 0x80) return {lead_byte, 1};
  const size_t byte_count = std::countl_one(lead_byte);
  if (byte_count < 2 || byte_count > std::min<size_t>(4, text.size())) return {0, 1};
  char32_t code_point = lead_byte & (0x7FU >> byte_count);
  for (const char byte : text.substr(1, byte_count - 1)) {
    if (!is_continuation_byte(byte)) return {0, 1};
    code_point = code_point << 6 | (byte & 0x3F);
  }
  return {code_point, byte_count};
}

void append_code_point(std::string& text, char32_t code_point) {
  const int continuation_count = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  constexpr std::array<char32_t, 4> kLeadBits{0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLeadBits[continuation_count] | code_point >> 6 * continuation_count);
  for (int i = continuation_count; i-- > 0;) text += static_cast<char>(0x80 | (code_point >> 6 * i & 0x3F));
}

bool is_white_space(char32_t code_point) {
  if (code_point < 0x80) return code_point == ' ' || (code_point >= '\t' && code_point <= '\r');
  constexpr std::u32string_view kOtherSpaces = U"\x85\xA0\x1680\x2028\x2029\x202F\x205F\x3000";
  return (code_point >= 0x2000 && code_point <= 0x200A) || kOtherSpaces.contains(code_point);
}

// Returns false, and appends nothing, if the non-ASCII `code_point` folds to itself.
bool try_append_folded(std::string& text, char32_t code_point) {
  const auto* range = std::ranges::lower_bound(kCaseFoldingRanges, code_point, {}, &CaseFoldingRange::last);
  if (range != kCaseFoldingRanges.end() && code_point >= range->first &&
      (code_point - range->first) % range->stride == 0) {
    append_code_point(text, range->target + (code_point - range->first));
    return true;
  }
  const auto* expansion =
      std::ranges::lower_bound(kCaseFoldingExpansions, code_point, {}, &CaseFoldingExpansion::source);
  if (expansion == kCaseFoldingExpansions.end() || expansion->source != code_point) return false;
  for (const char16_t target : expansion->targets) {
    if (target != 0) append_code_point(text, target);
  }
  return true;
}

// A text can have 1 GB, so the loops over its characters must be interruptible.
void poll_at_intervals(size_t& character_count) {
  if (++character_count % 65'536 == 0) [[unlikely]] {
    check_for_interrupts();
  }
}

}  // namespace

std::string_view trim_text(std::string_view text) {
  size_t character_count = 0;
  for (; !text.empty(); poll_at_intervals(character_count)) {
    const auto [code_point, byte_count] = decode_first_character(text);
    if (!is_white_space(code_point)) break;
    text.remove_prefix(byte_count);
  }
  for (; !text.empty(); poll_at_intervals(character_count)) {
    size_t index = text.size() - 1;
    while (index > 0 && text.size() - index < 3 && is_continuation_byte(text[index])) --index;
    const auto [code_point, byte_count] = decode_first_character(text.substr(index));
    if (!is_white_space(code_point) || index + byte_count != text.size()) break;
    text.remove_suffix(byte_count);
  }
  return text;
}

std::string fold_text(std::string_view text) {
  text = trim_text(text);
  std::string folded;
  folded.reserve(text.size());
  for (size_t character_count = 0; !text.empty(); poll_at_intervals(character_count)) {
    const auto [code_point, byte_count] = decode_first_character(text);
    if (byte_count == 1) {
      folded += static_cast<char>(code_point >= 'A' && code_point <= 'Z' ? text[0] - 'A' + 'a' : text[0]);
    } else if (!try_append_folded(folded, code_point)) {
      folded += text.substr(0, byte_count);
    }
    text.remove_prefix(byte_count);
  }
  return folded;
}

std::vector<Character> list_white_space() {
  constexpr char32_t kLastWhiteSpace = 0x3000;
  std::vector<Character> characters;
  for (char32_t code_point = 1; code_point <= kLastWhiteSpace; ++code_point) {
    if (is_white_space(code_point)) append_code_point(characters.emplace_back(code_point).utf8, code_point);
  }
  return characters;
}

std::vector<Character> list_foldable_characters() {
  std::vector<Character> characters;
  for (const CaseFoldingRange& range : kCaseFoldingRanges) {
    for (char32_t code_point = range.first; code_point <= range.last; code_point += range.stride)
      append_code_point(characters.emplace_back(code_point).utf8, code_point);
  }
  for (const CaseFoldingExpansion& expansion : kCaseFoldingExpansions)
    append_code_point(characters.emplace_back(expansion.source).utf8, expansion.source);
  return characters;
}

}  // namespace pgc
