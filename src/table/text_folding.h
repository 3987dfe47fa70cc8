// Normalizes the spelling of UTF-8 text. The result is independent of the locale and the server version.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pgc {

// Removes the leading and trailing characters that have the Unicode property White_Space.
std::string_view trim_text(std::string_view text);
inline bool is_blank(std::string_view text) { return trim_text(text).empty(); }

// Trims `text` and applies Unicode full case folding. Invalid UTF-8 sequences are copied.
std::string fold_text(std::string_view text);

struct Character {
  char32_t code_point;
  std::string utf8 = {};
};
// The characters that trim_text() removes.
std::vector<Character> list_white_space();
// The non-ASCII characters that case folding changes.
std::vector<Character> list_foldable_characters();

}  // namespace pgc
