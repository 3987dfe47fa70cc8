#include "report/plots/axes.h"

#include <chrono>
#include <cmath>

#include "report/formatting.h"

namespace pgc::report {
namespace {

constexpr double kLineHeight = 16;
constexpr double kMaxTickWidth = 150;

// Rounds `min_step` up to 1, 2 or 5 times a power of ten.
double round_up_step(double min_step) {
  const double power = std::pow(10.0, std::floor(std::log10(min_step)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= min_step) return factor * power;
  }
  return 10 * power;
}

std::vector<double> list_multiples(ValueRange range, double step) {
  constexpr size_t kMaxTickCount = 64;
  std::vector<double> values;
  const double first = std::ceil(range.min / step);
  for (double i = 0; (first + i) * step <= range.max && values.size() < kMaxTickCount; ++i)
    values.push_back((first + i) * step);
  return values;
}

// Ticks in seconds, at multiples of minutes, hours or days, or if `is_calendar` at the starts of months or
// years.
std::vector<double> compute_time_ticks(ValueRange seconds, double min_step, bool is_calendar) {
  for (const double step : {1, 5, 15, 60, 300, 900, 3600, 10'800, 21'600, 43'200}) {
    if (step >= min_step) return list_multiples(seconds, step);
  }
  const double days = min_step / kSecondsPerDay;
  if (!is_calendar || days <= 10 || format_timestamp(seconds.min).empty() ||
      format_timestamp(seconds.max).empty())
    return list_multiples(seconds, std::max(1.0, round_up_step(days)) * kSecondsPerDay);
  const double months = days / 30.44;
  const double step = months <= 1   ? 1
                      : months <= 3 ? 3
                      : months <= 6 ? 6
                                    : 12 * std::max(1.0, round_up_step(months / 12));
  const auto to_month = [](double time) { return 1970 * 12 + time / kSecondsPerDay / 30.436875; };
  std::vector<double> values;
  for (const double month : list_multiples({to_month(seconds.min) - 1, to_month(seconds.max) + 1}, step)) {
    const auto month_index = static_cast<int>(month);
    const std::chrono::sys_days day = std::chrono::year(month_index / 12) / (month_index % 12 + 1) / 1;
    values.push_back(static_cast<double>(day.time_since_epoch().count()) * kSecondsPerDay);
  }
  return values;
}

// 0, 1, 10, 100 and so on, plus 2 and 5 times each power if `has_minor_ticks`.
std::vector<double> compute_log_ticks(double max_value, bool has_minor_ticks) {
  std::vector<double> values{0};
  for (double power = 1; power <= max_value && std::isfinite(power); power *= 10) {
    values.push_back(power);
    if (has_minor_ticks) values.insert(values.end(), {2 * power, 5 * power});
  }
  return values;
}

double normalize_position(ValueRange range, double position) {
  return (position / 2 - range.min / 2) / (range.max / 2 - range.min / 2);
}

}  // namespace

void Axis::extend_range(double position) {
  if (std::isfinite(position)) range = {std::min(range.min, position), std::max(range.max, position)};
}

void Axis::pad_range(double fraction) {
  if (range.min > range.max) range = {0, 0};
  const double margin = range.min < range.max ? range.max * fraction - range.min * fraction
                                              : std::max(1.0, std::abs(range.max) / 1000);
  constexpr double kMaxDouble = std::numeric_limits<double>::max();
  range = {std::max(-kMaxDouble, range.min - margin), std::min(kMaxDouble, range.max + margin)};
}

std::vector<Tick> Axis::compute_ticks(size_t target_count) const {
  if (!fixed_ticks.empty()) return fixed_ticks;
  const auto count = static_cast<double>(target_count);
  const double step = range.max / count - range.min / count;
  const bool is_nonlinear = transform != nullptr && transform->get_kind() != Transform::Kind::none;
  std::vector<double> values;
  if (is_nonlinear && transform->get_kind() == Transform::Kind::log && range.min > -1 &&
      range.get_length() > 3) {
    values = compute_log_ticks(transform->apply_inverse(range.max), range.get_length() < 9);
  } else if (is_nonlinear) {
    // The value with the fewest digits in the central part of each interval.
    for (double i = 0; i < count; ++i) {
      const auto get_value = [&](double fraction) {
        return transform->apply_inverse(range.min + (i + fraction) * step);
      };
      const double value = find_shortest_decimal(get_value(0.15), get_value(0.85));
      values.push_back(is_integer ? std::round(value) : value);
    }
  } else if (unit == Unit::number) {
    values = list_multiples(range, std::max(is_integer ? 1.0 : 1e-300, round_up_step(step)));
  } else {
    const double seconds = unit == Unit::date ? kSecondsPerDay : 1;
    values = compute_time_ticks({range.min * seconds, range.max * seconds}, std::max(1.0, step) * seconds,
                                unit != Unit::interval && unit != Unit::time);
    for (double& value : values) value /= seconds;
  }
  // The number of digits that distinguishes adjacent ticks.
  const double max_magnitude = std::max(std::abs(range.min), std::abs(range.max));
  const int digits = is_nonlinear || !(step > 0)
                         ? 4
                         : static_cast<int>(std::clamp(std::log10(max_magnitude / step) + 3, 3.0, 15.0));
  std::vector<Tick> ticks;
  for (const double value : values) {
    const double position = is_nonlinear ? transform->apply(value) : value;
    if (position >= range.min && position <= range.max)
      ticks.push_back({position, format_value(value, unit, digits)});
  }
  return ticks;
}

PlotArea::PlotArea(Svg& svg, const Box& outer, const Axis& x, const Axis& y) : x_(x.range), y_(y.range) {
  const auto get_title_height = [](const Axis& axis) {
    return (axis.title.empty() ? 0 : kLineHeight) + (axis.subtitle.empty() ? 0 : kLineHeight);
  };
  const std::vector<Tick> y_ticks =
      y.compute_ticks(static_cast<size_t>(std::max(4.0, outer.get_height() / 60)));
  double max_tick_width = 32;
  for (const Tick& tick : y_ticks)
    max_tick_width =
        std::max(max_tick_width, std::min(kMaxTickWidth, estimate_text_width(tick.text, kFontSize)));
  inner_ = {outer.left + get_title_height(y) + max_tick_width + 14, outer.top + kLineHeight / 2, outer.right,
            outer.bottom - get_title_height(x) - kLineHeight - 10};

  // Omit a tick whose label would overlap the previous label or extend outside the plot.
  double next_free_position = std::numeric_limits<double>::infinity();
  for (const Tick& tick : y_ticks) {
    const double tick_y = to_pixels(x_.min, tick.position).y;
    if (!(tick_y <= next_free_position)) continue;
    next_free_position = tick_y - kLineHeight;
    svg.draw_line({inner_.left, tick_y}, {inner_.right, tick_y}, kGridColor);
    svg.draw_text({inner_.left - 6, tick_y}, tick.text,
                  {.anchor = TextAnchor::end, .max_width = kMaxTickWidth, .color = kMutedColor});
  }
  next_free_position = outer.left;
  for (const Tick& tick : x.compute_ticks(
           static_cast<size_t>(std::max(4.0, inner_.get_width() / (x.unit == Unit::number ? 60 : 100))))) {
    const double tick_x = to_pixels(tick.position, y_.min).x;
    const double half_width = std::min(kMaxTickWidth, estimate_text_width(tick.text, kFontSize)) / 2;
    if (tick_x - half_width < next_free_position || tick_x + half_width > outer.right + 12) continue;
    next_free_position = tick_x + half_width + 8;
    svg.draw_line({tick_x, inner_.top}, {tick_x, inner_.bottom}, kGridColor);
    svg.draw_text({tick_x, inner_.bottom + kLineHeight}, tick.text,
                  {.anchor = TextAnchor::middle, .max_width = kMaxTickWidth, .color = kMutedColor});
  }
  svg.draw_path(format_path_command('M', {inner_.left, inner_.top}) +
                    format_path_command('L', {inner_.left, inner_.bottom}) +
                    format_path_command('L', {inner_.right, inner_.bottom}),
                R"( fill="none" stroke="#888")");

  const Position center{(inner_.left + inner_.right) / 2, (inner_.top + inner_.bottom) / 2};
  const auto draw_title = [&](const std::string& text, Position position, bool is_vertical,
                              std::string_view color) {
    if (!text.empty())
      svg.draw_text(position, text,
                    {TextAnchor::middle, is_vertical ? inner_.get_height() + kLineHeight : inner_.get_width(),
                     color, kFontSize, is_vertical});
  };
  draw_title(x.title, {center.x, inner_.bottom + 2 * kLineHeight + 2}, false, kTextColor);
  draw_title(x.subtitle, {center.x, outer.bottom - kLineHeight / 2}, false, kMutedColor);
  draw_title(y.title, {outer.left + kLineHeight / 2, center.y}, true, kTextColor);
  draw_title(y.subtitle, {outer.left + get_title_height(y) - kLineHeight / 2, center.y}, true, kMutedColor);
}

Position PlotArea::to_pixels(double x, double y) const {
  return {inner_.left + normalize_position(x_, x) * inner_.get_width(),
          inner_.bottom - normalize_position(y_, y) * inner_.get_height()};
}

}  // namespace pgc::report
