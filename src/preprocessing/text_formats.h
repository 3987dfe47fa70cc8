// Recognizes numbers, dates and times that are stored as text.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace pgc {

struct TextFormat {
  // What the texts are, such as "dates".
  std::string_view description;
  // The first of the matching texts in byte order.
  std::string example;
  // An SQL expression that converts the column, or two if the format is ambiguous.
  std::string cast;
  // A text that has no recognized format, and so would make the cast fail. Empty if there is none.
  std::string invalid_example;
};

// Returns the format of the majority of the distinct `texts`, not counting blanks and placeholders such as
// 'NA'. `column` is the SQL expression for the column.
std::optional<TextFormat> detect_text_format(std::span<const std::string> texts, std::string_view column);

}  // namespace pgc
