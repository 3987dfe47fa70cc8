// Escaping, width estimation and truncation of user text for SVG and HTML.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pgc::report {

// Safe between tags and in a quoted attribute. The result is ASCII, so it reads the same in any encoding.
std::string escape_xml(std::string_view utf8);

// An upper bound for common sans-serif fonts, because the viewer selects the font.
double estimate_text_width(std::string_view utf8, double font_size);
// Replaces the middle with an ellipsis if the text is wider than `max_width`. Long names often differ at
// their ends.
std::string truncate_to_width(std::string_view utf8, double font_size, double max_width);
// Breaks the text at spaces into at most `max_line_count` lines. A long word, and the last line, can be wider
// than `max_width`.
std::vector<std::string_view> wrap_to_width(std::string_view utf8, double font_size, double max_width,
                                            size_t max_line_count);

}  // namespace pgc::report
