#include "preprocessing/sentinel_values.h"

#include <cmath>

#include "preprocessing/float4_rounding.h"
#include "preprocessing/missing_values.h"
#include "runtime/error.h"

namespace pgc {
namespace {

// Values within this distance of a placeholder show that it belongs to their sequence: 96, 97, 98, 99.
constexpr double kMinSentinelGap = 3;
constexpr size_t kMinOtherRowCount = kMinSentinelRowCount - 2;

struct SentinelCandidate {
  MissingRange range;
  std::string json;
};
// Sorted and disjoint.
using SentinelCandidates = std::vector<SentinelCandidate>;

SentinelCandidates make_number_candidates() {
  // Survey codes, instrument conventions, and the limits of integer types.
  std::vector<double> numbers{-1,     -2,      -7,         -8,          -9,          98,         99,
                              -99,    99.9,    -99.9,      99.99,       -99.99,      999.9,      -999.9,
                              999.99, -999.25, 9999.9,     -9999.9,     9999.99,     32767,      -32767,
                              -32768, 65535,   2147483647, -2147483647, -2147483648, 4294967295, 777,
                              888,    7777,    8888};
  for (double power = 1e3; power <= 1e12; power *= 10)
    numbers.append_range(std::array{power - 1, power - 2, power - 3, 1 - power, 2 - power});
  numbers.append_range(std::array{-999.99, -9999.99, 99999.9, 99999.99, -99999.99, 999999.99, 9999999.99});
  // The fill values of raster and NetCDF files.
  numbers.append_range(std::array{1e20, -1e20, 1e30, -1e30, 9.96921e36, 3.4028235e38, -3.4028235e38});
  std::ranges::sort(numbers);
  SentinelCandidates candidates;
  for (const double number : numbers) {
    const double rounded = round_to_float4(number);
    candidates.push_back({{std::min(number, rounded), std::max(number, rounded)}, concat(number)});
  }
  return candidates;
}

SentinelCandidates make_date_candidates(Unit unit) {
  // The zero and the limits of dates in .NET, SQL Server, Excel and Unix, and the usual "never".
  SentinelCandidates candidates;
  for (const std::string_view date : {"0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01",
                                      "2099-12-31", "2999-12-31", "9999-01-01", "9999-12-31"}) {
    if (const std::optional<MissingRange> range = parse_date_range(date, unit))
      candidates.push_back({*range, concat("\"", date, "\"")});
  }
  return candidates;
}

std::optional<size_t> find_candidate(const SentinelCandidates& candidates, double value) {
  const auto found = std::ranges::lower_bound(candidates, value, {},
                                              [](const SentinelCandidate& entry) { return entry.range.max; });
  if (found == candidates.end() || !found->range.contains(value)) return std::nullopt;
  return found - candidates.begin();
}

bool is_far(double value, ValueRange others, Unit unit) {
  const double gap = std::max(others.min - value, value - others.max);
  // A negative code is out of place among non-negative values, however widely they are spread.
  const bool has_other_sign = unit == Unit::number && value < 0 && others.min >= 0;
  return gap > kMinSentinelGap && (has_other_sign || gap >= others.get_length() / 2);
}

}  // namespace

SentinelValues find_sentinel_values(const FeatureTable& table, size_t feature_index, Unit unit,
                                    ValueRange range) {
  static const SentinelCandidates number_candidates = make_number_candidates();
  const SentinelCandidates date_candidates =
      unit == Unit::number ? SentinelCandidates() : make_date_candidates(unit);
  const SentinelCandidates& candidates = unit == Unit::number ? number_candidates : date_candidates;
  bool is_min_candidate = find_candidate(candidates, range.min).has_value();
  bool is_max_candidate = find_candidate(candidates, range.max).has_value();
  if (!is_min_candidate && !is_max_candidate) return {};

  std::vector<size_t> counts(candidates.size());
  ValueRange others{INFINITY, -INFINITY};
  size_t other_count = 0;
  // Among prices such as 199 and 499, 999 is a price too.
  bool all_end_in_nine = true;
  InterruptPoller poller;
  for (size_t row = 0; row < table.row_count(); ++row) {
    poller.add_cost(64);
    const double value = table[row][feature_index];
    if (!std::isfinite(value) || table.get_weight(row) == 0) continue;
    if (const std::optional<size_t> index = find_candidate(candidates, value)) {
      ++counts[*index];
      continue;
    }
    ++other_count;
    others = {std::min(others.min, value), std::max(others.max, value)};
    all_end_in_nine = all_end_in_nine && (value == 0 || std::fmod(std::trunc(value), 10) == 9);
    is_min_candidate = is_min_candidate && is_far(range.min, others, unit);
    is_max_candidate = is_max_candidate && is_far(range.max, others, unit);
    // The range of the other values only grows, so neither end can become far again.
    if (!is_min_candidate && !is_max_candidate) return {};
  }
  // With one other value, the feature is a flag.
  if (other_count < kMinOtherRowCount || others.get_length() == 0) return {};

  SentinelValues sentinels{.other_range = others};
  bool is_repeated = false;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const double value = candidates[i].range.min;
    if (counts[i] == 0 || !is_far(value, others, unit) || (all_end_in_nine && value > 0)) continue;
    is_repeated = is_repeated || counts[i] > 1;
    sentinels.values.push_back(candidates[i].json);
    sentinels.row_count += counts[i];
  }
  return is_repeated ? sentinels : SentinelValues();
}

}  // namespace pgc
