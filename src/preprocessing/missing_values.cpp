#include "preprocessing/missing_values.h"

#include <charconv>
#include <numeric>

#include "preprocessing/float4_rounding.h"
#include "runtime/error.h"
#include "table/text_folding.h"

namespace pgc {
namespace {

template <class Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// The index in a name such as "f3" or "spend[3]".
std::optional<size_t> parse_name_index(std::string_view name, std::string_view prefix,
                                       std::string_view suffix) {
  if (name.size() <= prefix.size() + suffix.size() || !name.starts_with(prefix) || !name.ends_with(suffix))
    return std::nullopt;
  return parse_whole_text<uint32_t>(name.substr(prefix.size(), name.size() - prefix.size() - suffix.size()));
}

// The days from 0001-01-01 to January 1 of `year`, in the Gregorian calendar.
int count_days_before(int year) {
  return 365 * (year - 1) + (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

bool has_text_values(const Column& column) {
  return column.is_text() || (column.rules.ordinal_levels && column.rules.ordinal_levels->is_text());
}

bool is_exact_text(const Column& column) { return column.is_text() && !column.rules.folds_text; }

double get_missing_code(const ColumnRules& rules) {
  return rules.has_missing_level ? kMissingCode : std::nan("");
}

}  // namespace

MissingValues read_missing_values(JsonView list) {
  constexpr size_t kMaxValueCount = 1000;
  MissingValues values;
  for (const JsonView item : list.get_items(0, kMaxValueCount))
    item.is_string() ? values.texts.push_back(item.get_string())
                     : values.numbers.push_back(item.get_number());
  return values;
}

Json save_missing_values(const MissingValues& values) {
  Json list = std::span(values.numbers);
  for (const std::string& text : values.texts) list.push_back(text);
  return list;
}

std::optional<MissingRange> parse_date_range(std::string_view date, Unit unit) {
  if (date.size() != 10 || date[4] != '-' || date[7] != '-') return std::nullopt;
  const int year = parse_whole_text<int>(date.substr(0, 4)).value_or(0);
  const int month = parse_whole_text<int>(date.substr(5, 2)).value_or(0);
  const int day = parse_whole_text<int>(date.substr(8)).value_or(0);
  const int leap_day_count = count_days_before(year + 1) - count_days_before(year) - 365;
  const std::array month_lengths{31, 28 + leap_day_count, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (year < 1 || month < 1 || month > 12 || day < 1 || day > month_lengths[month - 1]) return std::nullopt;
  const double days = count_days_before(year) - count_days_before(1970) +
                      std::accumulate(month_lengths.begin(), month_lengths.begin() + month - 1, day - 1);
  if (unit == Unit::date) return MissingRange{days, days};
  if (unit != Unit::timestamp && unit != Unit::timestamptz) return std::nullopt;
  constexpr double kDaySeconds = 86'400;
  const double max_zone_offset = unit == Unit::timestamptz ? 16 * 3600 : 0;
  const double end = (days + 1) * kDaySeconds + max_zone_offset;
  // In year 9999, this and 23:59:59.999999 both round to the next midnight.
  return MissingRange{days * kDaySeconds - max_zone_offset, end - 1e-6};
}

std::optional<FeatureTable> mask_missing_values(const FeatureTable& table,
                                                std::span<const FeatureMissingRange> ranges) {
  if (ranges.empty()) return std::nullopt;
  FeatureTable masked = table.select_rows({});
  for_each_index({0, table.row_count()}, table.feature_count() + 4 * ranges.size(), [&](size_t row) {
    masked.add_row(table.get_weight(row));
    double* values = masked.get_last_row();
    std::copy_n(table[row], table.feature_count(), values);
    for (const auto& [index, range, replacement] : ranges) {
      if (index < table.feature_count() && range.contains(values[index])) values[index] = replacement;
    }
  });
  return masked;
}

MissingValueFilter::Entry::Entry(const std::string& name, const MissingValues& option_values, Unit unit,
                                 bool is_numeric, bool is_exact_text)
    : values(option_values),
      is_exact(is_exact_text),
      texts(values.texts),
      memory(256 + 128 * values.numbers.size()) {
  for (const std::string& text : texts) memory.add_bytes(128 + 3 * text.size());
  const auto add_number = [&](double number) {
    ranges.push_back({number, number});
    const double rounded = round_to_float4(number);
    if (rounded != number && rounded != 0) ranges.push_back({rounded, rounded});
  };
  for (const double number : values.numbers) {
    add_number(number);
    texts.push_back(concat(number));
  }
  for (const std::string& text : values.texts) {
    if (const std::optional<MissingRange> range = parse_date_range(text, unit)) {
      ranges.push_back(*range);
    } else if (const std::optional<double> number = parse_whole_text<double>(text)) {
      add_number(*number);
    } else if (is_numeric) {
      throw Error(ErrorCode::invalid_parameter,
                  concat("\"missing_values\" of ", format_quoted(name), " has the text '",
                         truncate_text(text), "', but the feature is not text"),
                  "List numbers, or for a date or timestamp, dates such as \"9999-12-31\".");
    }
  }
  if (!is_exact) std::ranges::transform(texts, texts.begin(), fold_text);
  std::ranges::sort(texts);
}

MissingValueFilter::MissingValueFilter(const FeatureMap<MissingValues>& option, const FeatureTable& table) {
  const std::vector<Column>& columns = table.get_columns();
  for (const auto& [name, values] : option) {
    check_for_interrupts();
    if (!table.has_names()) {
      const size_t position = parse_name_index(name, "f", "").value_or(0);
      if (position == 0) continue;
      // An array of unknown length is taken to extend to the feature.
      const auto column = std::ranges::find_if(columns, [&](const Column& candidate) {
        return !candidate.has_feature_count ||
               position <= candidate.first_feature_index + candidate.feature_count;
      });
      if (column == columns.end()) continue;
      entries_[{kAny, position - 1}] = std::make_shared<const Entry>(
          name, values, column->unit, column->has_feature_count && !has_text_values(*column),
          is_exact_text(*column));
      continue;
    }
    for (size_t c = 0; c < columns.size(); ++c) {
      if (!name.starts_with(columns[c].name)) continue;
      const size_t first_subscript = columns[c].kind == ColumnKind::point ? 0 : 1;
      const std::optional<size_t> subscript = parse_name_index(name, columns[c].name + "[", "]");
      if (name != columns[c].name && !(subscript >= first_subscript)) continue;
      entries_[{c, subscript ? *subscript - first_subscript : kAny}] = std::make_shared<const Entry>(
          name, values, columns[c].unit, !has_text_values(columns[c]), is_exact_text(columns[c]));
    }
  }
}

MissingValueFilter::MissingValueFilter(const Encoding& encoding) {
  const FeatureMap<MissingValues>& option = encoding.get_missing_values();
  std::vector<std::shared_ptr<const Entry>> option_entries(option.size());
  for (size_t f = 0; f < encoding.get_features().size() && !option.empty(); ++f) {
    check_for_interrupts();
    const Feature& feature = encoding.get_features()[f];
    for (const std::string& name : {feature.column, feature.name}) {
      // The members of a JSON object are sorted.
      const auto found =
          std::ranges::lower_bound(option, name, {}, &std::pair<std::string, MissingValues>::first);
      if (found == option.end() || found->first != name) continue;
      std::shared_ptr<const Entry>& entry = option_entries[found - option.begin()];
      if (!entry)
        entry = std::make_shared<const Entry>(name, found->second, feature.unit, false,
                                              feature.is_categorical() && !feature.levels->folds_text());
      entries_[{kAny, f}] = entry;
    }
  }
}

const MissingValueFilter::Entry* MissingValueFilter::find_entry(const FeatureTable& table, size_t column,
                                                                size_t element) const {
  const size_t feature_index = table.get_columns()[column].first_feature_index + element;
  for (const std::pair<size_t, size_t>& key :
       {std::pair(kAny, feature_index), std::pair(column, element), std::pair(column, kAny)}) {
    if (const auto found = entries_.find(key); found != entries_.end()) return found->second.get();
  }
  return nullptr;
}

const MissingValues* MissingValueFilter::find_values(const FeatureTable& table, size_t column,
                                                     size_t element) const {
  const Entry* entry = find_entry(table, column, element);
  return entry != nullptr ? &entry->values : nullptr;
}

bool MissingValueFilter::is_missing(const FeatureTable& table, size_t column, size_t element,
                                    double value) const {
  const Entry* entry = find_entry(table, column, element);
  return entry != nullptr &&
         std::ranges::any_of(entry->ranges, [&](const MissingRange& range) { return range.contains(value); });
}

bool MissingValueFilter::is_missing(const FeatureTable& table, size_t column, std::string_view text) const {
  const Entry* entry = find_entry(table, column, 0);
  return entry != nullptr &&
         std::ranges::binary_search(entry->texts, entry->is_exact ? std::string(text) : fold_text(text));
}

std::span<const MissingRange> MissingValueFilter::get_ranges(size_t feature_index) const {
  const auto found = entries_.find({kAny, feature_index});
  return found != entries_.end() ? std::span(found->second->ranges) : std::span<const MissingRange>();
}

std::span<const std::string> MissingValueFilter::get_texts(size_t feature_index) const {
  const auto found = entries_.find({kAny, feature_index});
  return found != entries_.end() ? std::span(found->second->texts) : std::span<const std::string>();
}

Buffer<FeatureMissingRange> MissingValueFilter::list_ranges(const FeatureTable& table) const {
  Buffer<FeatureMissingRange> ranges;
  for (size_t c = 0; c < table.get_columns().size() && !empty(); ++c) {
    const Column& column = table.get_columns()[c];
    if (column.is_text() || column.rules.ordinal_levels) continue;
    for_each_index({0, column.feature_count}, 1024, [&](size_t element) {
      const Entry* entry = find_entry(table, c, element);
      if (entry == nullptr) return;
      for (const MissingRange& range : entry->ranges)
        ranges.push_back({column.first_feature_index + element, range, get_missing_code(column.rules)});
    });
  }
  return ranges;
}

Buffer<FeatureMissingRange> MissingValueFilter::list_ranges(const Encoding& encoding) {
  Buffer<FeatureMissingRange> ranges;
  for (const auto& [key, entry] : MissingValueFilter(encoding).entries_) {
    check_for_interrupts();
    const Feature& feature = encoding.get_features()[key.second];
    if (feature.is_ordinal() || (feature.is_categorical() && feature.levels->is_text())) continue;
    for (const MissingRange& range : entry->ranges)
      ranges.push_back({key.second, range, get_missing_code(encoding.get_column_rules(key.second))});
  }
  return ranges;
}

}  // namespace pgc
