// Human-readable formatting of values, independent of session settings.
#pragma once

#include <optional>
#include <string>

#include "table/feature_table.h"

namespace pgc::report {

inline constexpr double kSecondsPerDay = 86'400;
inline constexpr std::string_view kNoiseTitle = "Noise";

// "0.0123", "45.6", "78,900", "1.2e+15": `digits` significant digits, but integer digits are not rounded
// away.
std::string format_number(double value, int digits = 3);
// Like format_number(), for a count or sum, which cannot be a year: "7,032".
std::string format_amount(double value);
// Like format_number(), in `unit`: "2013-05-01", "36 h".
std::string format_value(double value, Unit unit, int digits = 3);
std::string format_fixed(double value, int decimals);
// The shortest round-trip representation of `value`, without an exponent.
std::string format_decimal(double value);
// "Cluster 3", "3: loyal".
std::string format_cluster_title(int32_t number, const std::optional<std::string>& name);

// True for a category such as "Yes" or "1", false for "No" or "0", and empty for any other.
std::optional<bool> parse_boolean_label(std::string_view label);

// "2013-05-01 14:30:00" in UTC, without the time at midnight. Empty outside the years 1 to 9999.
std::string format_timestamp(double seconds_since_1970);

// The number in [min_value, max_value] with the fewest digits. Ties go to the one nearest the midpoint.
double find_shortest_decimal(double min_value, double max_value);

}  // namespace pgc::report
