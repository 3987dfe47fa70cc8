// HTML elements and text.
#pragma once

#include "report/plots/markup.h"
#include "runtime/error.h"

namespace pgc::report {

// `content` is markup.
inline std::string format_element(std::string_view tag, std::string_view content,
                                  std::string_view attributes = {}) {
  return concat("<", tag, attributes, ">", content, "</", tag, ">",
                tag == "td" || tag == "th" || tag == "b" ? "" : "\n");
}
inline std::string format_text(std::string_view text) { return escape_xml(truncate_text(text, 500)); }

// The text arguments of these three are markup.
inline std::string format_header_cell(std::string_view content, int width_percent, bool is_number = false) {
  return format_element(
      "th", content,
      concat(R"( style="width: )", width_percent, "%\"", is_number ? R"( class="number")" : ""));
}
// On a narrow screen a table or figure scrolls horizontally, instead of shrinking until it is illegible.
inline std::string format_table(std::string_view header_cells, std::string_view rows,
                                std::string_view attributes) {
  const std::string content =
      format_element("thead", format_element("tr", header_cells)) + format_element("tbody", rows);
  return format_element("div", format_element("table", content, attributes), R"( class="scroll")");
}
inline std::string format_figure(std::string_view svg, std::string_view caption = {}) {
  return format_element("figure", concat(caption.empty() ? "" : format_element("figcaption", caption),
                                         format_element("div", svg, R"( class="scroll")")));
}

}  // namespace pgc::report
