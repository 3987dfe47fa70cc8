// An SVG document builder. Positions are in pixels from the top left corner.
#pragma once

#include <string>
#include <string_view>

#include "report/plots/markup.h"

namespace pgc::report {

inline constexpr std::string_view kTextColor = "#222";
inline constexpr std::string_view kMutedColor = "#595959";
inline constexpr std::string_view kGridColor = "#e6e6e6";
inline constexpr double kFontSize = 12;
inline constexpr double kWrappedLineHeight = 15;

struct Position {
  double x = 0;
  double y = 0;
};

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  double get_width() const { return right - left; }
  double get_height() const { return bottom - top; }
};

enum class TextAnchor { start, middle, end };

struct TextStyle {
  TextAnchor anchor = TextAnchor::start;
  // Wider text is truncated, with the complete text in a tooltip.
  double max_width = 1e9;
  std::string_view color = kTextColor;
  double font_size = kFontSize;
  // Rotated to read from bottom to top.
  bool is_vertical = false;
};

class Svg {
 public:
  // The title is drawn at the top, in the first kTitleHeight pixels.
  Svg(double width, std::string_view title);
  static constexpr double kTitleHeight = 36;

  // `position.y` is the vertical center of the text.
  void draw_text(Position position, std::string_view text, const TextStyle& style = {});
  void draw_line(Position from, Position to, std::string_view color, bool is_dashed = false);
  void draw_rectangle(const Box& box, std::string_view fill);
  void draw_circle(Position position, double radius, std::string_view fill, std::string_view color = "none");
  // `attributes` is unescaped markup and must not contain user text.
  void draw_path(std::string_view path_data, std::string_view attributes, std::string_view tooltip = {});

  std::string serialize_document(double height) const;

 private:
  double width_;
  std::string title_;
  std::string body_;
};

// Formats a path command, such as "M12 34".
std::string format_path_command(char command, Position to);
std::string format_pixels(double value);

// A plot that contains only the message that there are no rows.
std::string render_empty_plot();

// A combination of a colorblind-safe color and a shape.
class Marker {
 public:
  // The number of distinct markers.
  static constexpr size_t kKindCount = 35;

  explicit Marker(size_t kind) : kind_(kind) {}
  static Marker make_noise() { return Marker(kKindCount); }
  static Marker make_overflow() { return Marker(kKindCount + 1); }

  std::string_view get_color() const;
  std::string format_path(Position position, bool is_large = false) const;
  // `path_data` is a concatenation of format_path() results.
  void draw_paths(Svg& svg, std::string_view path_data, double opacity = 1) const;

 private:
  size_t kind_;
};

}  // namespace pgc::report
