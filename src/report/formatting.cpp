#include "report/formatting.h"

#include <array>
#include <charconv>
#include <chrono>
#include <cmath>

#include "preprocessing/angles.h"
#include "runtime/error.h"
#include "table/text_folding.h"

namespace pgc::report {
namespace {

std::string format_double(double value, std::chars_format format, int precision) {
  std::array<char, 400> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), value, format, precision).ptr};
}

std::string pad_with_zeros(int64_t value, size_t digits) {
  const std::string text = std::to_string(value);
  return std::string(digits - std::min(digits, text.size()), '0') + text;
}

std::string format_time(int64_t seconds) {
  return concat(pad_with_zeros(seconds / 3600, 2), ":", pad_with_zeros(seconds / 60 % 60, 2), ":",
                pad_with_zeros(seconds % 60, 2));
}

std::string format_duration(double seconds, int digits) {
  for (const auto& [unit_seconds, name] : {std::pair(kSecondsPerDay, " d"), {3600, " h"}, {60, " min"}}) {
    if (std::abs(seconds) >= unit_seconds) return format_number(seconds / unit_seconds, digits) + name;
  }
  return format_number(seconds, digits) + " s";
}

}  // namespace

std::string format_fixed(double value, int decimals) {
  std::string text = format_double(value, std::chars_format::fixed, decimals);
  if (text[0] == '-' && text.find_first_not_of("-0.") == std::string::npos) text.erase(0, 1);
  return text;
}

std::string format_decimal(double value) {
  std::array<char, 400> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed).ptr};
}

std::string format_number(double value, int digits) {
  if (std::isnan(value)) return "none";
  if (std::isinf(value)) return value > 0 ? "infinite" : "-infinite";
  const double magnitude = std::abs(value);
  if (magnitude < std::pow(10.0, digits) - 0.5 || magnitude >= 1e15)
    return format_double(value + 0.0, std::chars_format::general, digits);
  // Four-digit numbers have no thousands separator, because they may be years.
  return magnitude < 9999.5 ? format_fixed(value, 0) : format_amount(value);
}

std::string format_amount(double value) {
  if (!(std::abs(value) >= 999.5 && std::abs(value) < 1e15)) return format_number(value);
  const std::string text = format_fixed(value, 0);
  std::string grouped;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i > 0 && text[i - 1] != '-' && (text.size() - i) % 3 == 0) grouped += ',';
    grouped += text[i];
  }
  return grouped;
}

std::string format_value(double value, Unit unit, int digits) {
  if (unit == Unit::number || !std::isfinite(value)) return format_number(value, digits);
  if (unit == Unit::interval) return format_duration(value, digits);
  if (unit == Unit::time)
    return format_time(static_cast<int64_t>(wrap_to_period(std::round(value), 0, kSecondsPerDay)));
  const std::string text = format_timestamp(unit == Unit::date ? std::round(value) * kSecondsPerDay : value);
  return text.empty() ? format_number(value, digits) : text;
}

std::string format_cluster_title(int32_t number, const std::optional<std::string>& name) {
  return name ? concat(number, ": ", *name) : concat("Cluster ", number);
}

std::optional<bool> parse_boolean_label(std::string_view label) {
  constexpr auto kTrueLabels = std::to_array<std::string_view>({"yes", "y", "true", "1"});
  constexpr auto kFalseLabels = std::to_array<std::string_view>({"no", "n", "false", "0"});
  const std::string folded = fold_text(label.substr(0, 64));
  if (std::ranges::contains(kTrueLabels, folded)) return true;
  return std::ranges::contains(kFalseLabels, folded) ? std::optional(false) : std::nullopt;
}

std::string format_timestamp(double seconds_since_1970) {
  const double seconds = std::round(seconds_since_1970);
  if (!(seconds >= -62'135'596'800.0 && seconds < 253'402'300'800.0)) return {};
  const double days = std::floor(seconds / kSecondsPerDay);
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(static_cast<int64_t>(days)))};
  std::string text = concat(pad_with_zeros(static_cast<int>(date.year()), 4), "-",
                            pad_with_zeros(static_cast<unsigned>(date.month()), 2), "-",
                            pad_with_zeros(static_cast<unsigned>(date.day()), 2));
  const auto time = static_cast<int64_t>(seconds - days * kSecondsPerDay);
  if (time != 0) text += concat(" ", format_time(time));
  return text;
}

double find_shortest_decimal(double min_value, double max_value) {
  if (min_value <= 0 && max_value >= 0) return 0;
  const double midpoint = min_value / 2 + max_value / 2;
  for (int digits = 1; digits < 17; ++digits) {
    // Rounding through text yields exactly the double that SQL parses.
    const std::string text = format_double(midpoint, std::chars_format::general, digits);
    double rounded = midpoint;
    std::from_chars(text.data(), text.data() + text.size(), rounded);
    if (rounded >= min_value && rounded <= max_value) return rounded;
  }
  return midpoint;
}

}  // namespace pgc::report
