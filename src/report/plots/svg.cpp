#include "report/plots/svg.h"

#include <array>
#include <cmath>

#include "report/formatting.h"
#include "runtime/error.h"

namespace pgc::report {
namespace {

// The Okabe-Ito palette, with dark red instead of yellow, which has low contrast on white.
constexpr std::array<std::string_view, 7> kColors{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                  "#56b4e9", "#d55e00", "#661100"};

// Paths relative to the marker's center: circle, triangle, square, diamond, cross. Each has a small and a
// large size.
constexpr std::array<std::array<std::string_view, 2>, 5> kShapes{{
    {"m-2 0a2 2 0 104 0a2 2 0 10-4 0", "m-5 0a5 5 0 1010 0a5 5 0 10-10 0"},
    {"m0-3l3 5h-6z", "m0-6l6 11h-12z"},
    {"m-2-2h4v4h-4z", "m-5-5h10v10h-10z"},
    {"m0-3l3 3-3 3-3-3z", "m0-6l6 6-6 6-6-6z"},
    {"m-3-.7h6v1.4h-6zm2.3-2.3h1.4v6h-1.4z", "m-6-1.5h12v3h-12zm4.5-4.5h3v12h-3z"},
}};

std::string format_attribute(std::string_view name, std::string_view value) {
  return concat(" ", name, "=\"", value, "\"");
}
std::string format_attribute(std::string_view name, double value) {
  return format_attribute(name, format_pixels(value));
}
std::string format_tooltip(std::string_view text) {
  return concat("<title>", escape_xml(truncate_text(text, 1000)), "</title>");
}

}  // namespace

std::string format_pixels(double value) {
  const std::string text = format_fixed(std::isfinite(value) ? std::clamp(value, -1e6, 1e6) : 0, 1);
  return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
}

std::string format_path_command(char command, Position to) {
  return command + concat(format_pixels(to.x), " ", format_pixels(to.y));
}

Svg::Svg(double width, std::string_view title) : width_(width), title_(title) {
  draw_text({12, 18}, title, {.max_width = width - 24, .font_size = 15});
}

void Svg::draw_text(Position position, std::string_view text, const TextStyle& style) {
  const std::string visible_text = truncate_to_width(text, style.font_size, style.max_width);
  body_ += concat("<text", format_attribute("x", position.x),
                  format_attribute("y", position.y + 0.35 * style.font_size));
  if (style.anchor != TextAnchor::start)
    body_ += format_attribute("text-anchor", style.anchor == TextAnchor::end ? "end" : "middle");
  if (style.color != kTextColor) body_ += format_attribute("fill", style.color);
  if (style.font_size != kFontSize) body_ += format_attribute("font-size", style.font_size);
  if (style.is_vertical)
    body_ += format_attribute(
        "transform", concat("rotate(-90 ", format_pixels(position.x), " ", format_pixels(position.y), ")"));
  body_ +=
      concat(">", escape_xml(visible_text), visible_text == text ? "" : format_tooltip(text), "</text>\n");
}

void Svg::draw_line(Position from, Position to, std::string_view color, bool is_dashed) {
  draw_path(format_path_command('M', from) + format_path_command('L', to),
            concat(format_attribute("stroke", color),
                   is_dashed ? format_attribute("stroke-dasharray", "5 4") : ""));
}

void Svg::draw_rectangle(const Box& box, std::string_view fill) {
  body_ += concat("<rect", format_attribute("x", box.left), format_attribute("y", box.top),
                  format_attribute("width", box.get_width()), format_attribute("height", box.get_height()),
                  format_attribute("fill", fill), "/>\n");
}

void Svg::draw_circle(Position position, double radius, std::string_view fill, std::string_view color) {
  body_ += concat("<circle", format_attribute("cx", position.x), format_attribute("cy", position.y),
                  format_attribute("r", radius), format_attribute("fill", fill),
                  format_attribute("stroke", color), format_attribute("stroke-width", 2), "/>\n");
}

void Svg::draw_path(std::string_view path_data, std::string_view attributes, std::string_view tooltip) {
  if (path_data.empty()) return;
  body_ += concat("<path", attributes, format_attribute("d", path_data),
                  tooltip.empty() ? "/>\n" : concat(">", format_tooltip(tooltip), "</path>\n"));
}

std::string Svg::serialize_document(double height) const {
  return concat(
      "<svg", format_attribute("xmlns", "http://www.w3.org/2000/svg"), format_attribute("width", width_),
      format_attribute("height", height),
      format_attribute("viewBox", concat("0 0 ", format_pixels(width_), " ", format_pixels(height))),
      format_attribute("role", "img"), format_attribute("aria-label", escape_xml(title_)),
      format_attribute("font-family", "Helvetica, Arial, sans-serif"),
      format_attribute("font-size", kFontSize), format_attribute("fill", kTextColor), ">\n",
      R"(<rect width="100%" height="100%" fill="#fff"/>)", "\n", body_, "</svg>");
}

std::string render_empty_plot() {
  return Svg(520, "There are no rows to draw").serialize_document(Svg::kTitleHeight);
}

std::string_view Marker::get_color() const {
  return kind_ < kKindCount ? kColors[kind_ % kColors.size()] : kind_ == kKindCount ? "#999" : "#444";
}

std::string Marker::format_path(Position position, bool is_large) const {
  const size_t shape = kind_ < kKindCount    ? kind_ / kColors.size()
                       : kind_ == kKindCount ? kShapes.size() - 1
                                             : 0;
  return concat(format_path_command('M', {std::round(position.x), std::round(position.y)}),
                kShapes[shape][is_large ? 1 : 0]);
}

void Marker::draw_paths(Svg& svg, std::string_view path_data, double opacity) const {
  svg.draw_path(path_data, concat(format_attribute("fill", get_color()),
                                  opacity < 1 ? format_attribute("fill-opacity", opacity) : ""));
}

}  // namespace pgc::report
