#include "preprocessing/text_formats.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>
#include <vector>

#include "runtime/error.h"
#include "runtime/interrupt.h"

namespace pgc {
namespace {

constexpr std::string_view kDigits = "0123456789";
// No number or timestamp is longer.
constexpr size_t kMaxFormattedBytes = 64;

std::string_view trim_spaces(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::string convert_to_lower(std::string_view text) {
  std::string lower(text);
  for (char& character : lower) {
    if (character >= 'A' && character <= 'Z') character = static_cast<char>(character - 'A' + 'a');
  }
  return lower;
}

bool is_placeholder(std::string_view lower) {
  constexpr auto kPlaceholders =
      std::to_array<std::string_view>({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none",
                                       "nil", "missing", "unknown", "-", "--", "?", ".", "\\n"});
  return std::ranges::contains(kPlaceholders, lower);
}

// Digits with the signs and separators of spreadsheet formats: 12,5 or -1 200.50 or $3 or 40% or (7) or 1e-3.
bool is_numeric_text(std::string_view lower) {
  if (const size_t exponent = lower.find('e'); exponent != std::string_view::npos) {
    std::string_view power = lower.substr(exponent + 1);
    if (power.starts_with('-') || power.starts_with('+')) power.remove_prefix(1);
    if (power.empty() || power.find_first_not_of(kDigits) != std::string_view::npos) return false;
    lower = lower.substr(0, exponent);
  }
  if (lower.starts_with('(') && lower.ends_with(')')) lower = lower.substr(1, lower.size() - 2);
  const size_t first_digit = lower.find_first_of(kDigits);
  return first_digit != std::string_view::npos &&
         lower.find_first_not_of("0123456789 .,'+-$%\u20AC\u00A3\u00A5\u00A0\u202F\u2212\u2019") ==
             std::string_view::npos &&
         lower.find('-', first_digit) >= lower.size() - 1;
}

// Parses the start of a lower-case text as a date or time.
class DateParser {
 public:
  explicit DateParser(std::string_view text) : rest_(text) {}

  // The to_date patterns that the text matches: none, one, or two if the day and month can be swapped.
  std::vector<std::string> parse_date() {
    skip_weekday();
    std::array<DateField, 3> fields;
    std::array<std::string, 2> separators;
    fields[0] = read_field();
    separators[0] = read_separator();
    fields[1] = read_field();
    if (rest_.empty()) return match_month(fields[0], separators[0], fields[1]);
    separators[1] = read_separator();
    fields[2] = read_field();
    const bool has_month_name = std::ranges::any_of(fields, &DateField::is_month_name);
    // In "01Jan2024", the name separates the numbers.
    if ((separators[0].empty() || separators[1].empty()) && !fields[1].is_month_name) return {};
    if (!has_month_name && (separators[0] != separators[1] || separators[0].find_first_of("-/.") != 0))
      return {};
    if (!rest_.empty() && (!skip_any("t ,") || !parse_time())) return {};

    std::vector<std::string> patterns;
    for (const std::string_view order : {"YMD", "DMY", "MDY"}) {
      std::string pattern;
      for (size_t i = 0; i < 3 && is_match(fields[i], order[i]); ++i) {
        pattern += format_pattern(fields[i], order[i]);
        if (i < 2) pattern += separators[i];
        // A two-digit year comes last, and beside short fields with dots it is a version number.
        const bool is_plausible =
            fields[order[0] == 'Y' ? 0 : 2].digit_count == 4 ||
            (order[0] != 'Y' && (separators[0] != "." || fields[0].digit_count + fields[1].digit_count == 4));
        if (i == 2 && is_plausible) patterns.push_back(pattern);
      }
    }
    return patterns;
  }

  // Hours and minutes, and whatever may follow them: seconds, AM or PM, a time zone.
  bool parse_time() {
    const DateField hour = read_field();
    if (hour.digit_count == 0 || hour.digit_count > 2 || hour.value > 24 || !skip_any(":")) return false;
    const DateField minute = read_field();
    has_time = minute.digit_count == 2 && minute.value < 60 && rest_.size() <= 24;
    has_seconds = rest_.starts_with(':');
    has_meridiem = rest_.ends_with("am") || rest_.ends_with("pm");
    has_zone = !has_meridiem && rest_.find_first_not_of("0123456789:., ") != std::string_view::npos;
    return has_time;
  }

  bool has_time = false;
  bool has_seconds = false;
  bool has_meridiem = false;
  bool has_zone = false;
  bool has_weekday = false;

 private:
  struct DateField {
    int value = 0;
    size_t digit_count = 0;
    bool is_month_name = false;
    bool is_abbreviated = false;
  };

  static bool is_match(const DateField& field, char part) {
    if (field.is_month_name) return part == 'M';
    if (part == 'Y') return field.digit_count == 2 || (field.digit_count == 4 && field.value >= 1000);
    return field.digit_count <= 2 && field.value >= 1 && field.value <= (part == 'M' ? 12 : 31);
  }

  static std::string format_pattern(const DateField& field, char part) {
    if (field.is_month_name) return field.is_abbreviated ? "Mon" : "Month";
    return std::string(part == 'Y' ? field.digit_count : 2, part);
  }

  // The pattern of a month and a four-digit year in either order, if the fields are these.
  static std::vector<std::string> match_month(const DateField& first, const std::string& separator,
                                              const DateField& second) {
    const bool is_year_first = first.digit_count == 4;
    const DateField& year = is_year_first ? first : second;
    const DateField& month = is_year_first ? second : first;
    // "2024.11" and "11 2024" are numbers.
    const bool is_delimited =
        month.is_month_name || (month.digit_count == 2 && (separator == "-" || separator == "/"));
    if (year.digit_count != 4 || !is_match(year, 'Y') || !is_match(month, 'M') || !is_delimited) return {};
    return {is_year_first ? concat("YYYY", separator, format_pattern(month, 'M'))
                          : concat(format_pattern(month, 'M'), separator, "YYYY")};
  }

  std::string_view peek_word() const {
    return rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  }

  // Skips a word of at least three letters that is a prefix of one of `names`.
  bool skip_name(std::initializer_list<std::string_view> names) {
    const std::string_view word = peek_word();
    if (word.size() < 3 || std::ranges::none_of(names, [&](auto name) { return name.starts_with(word); }))
      return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void skip_weekday() {
    has_weekday = skip_name({"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});
    if (has_weekday) read_separator();
  }

  bool skip_any(std::string_view characters) {
    const size_t count = std::min(rest_.size(), rest_.find_first_not_of(characters));
    rest_.remove_prefix(count);
    return count > 0;
  }

  std::string read_separator() {
    const std::string_view start = rest_;
    skip_any("-/., ");
    // A longer one is no separator, which bounds the number of distinct patterns.
    const size_t length = start.size() - rest_.size();
    return std::string(start.substr(0, length <= 2 ? length : 0));
  }

  DateField read_field() {
    DateField field{.is_abbreviated = peek_word().size() == 3};
    field.is_month_name = skip_name({"january", "february", "march", "april", "may", "june", "july", "august",
                                     "september", "october", "november", "december"});
    while (!field.is_month_name && field.digit_count < 5 && !rest_.empty() && kDigits.contains(rest_[0])) {
      field.value = 10 * field.value + (rest_[0] - '0');
      ++field.digit_count;
      rest_.remove_prefix(1);
    }
    return field;
  }

  std::string_view rest_;
};

// The texts that have one format.
struct FormatMatches {
  void add(const std::string& text) {
    if (count++ == 0 || text < example) example = text;
  }

  size_t count = 0;
  std::string example;
};

class FormatDetector {
 public:
  void add_text(const std::string& text) {
    const std::string lower = convert_to_lower(trim_spaces(text).substr(0, kMaxFormattedBytes + 1));
    if (is_placeholder(lower)) {
      placeholders_.emplace(trim_spaces(text));
      return;
    }
    ++text_count_;
    if (lower.size() > kMaxFormattedBytes) return;
    DateParser parser(lower);
    if (const std::vector<std::string> patterns = parser.parse_date(); !patterns.empty()) {
      dates_.add(text);
      for (const std::string& pattern : patterns) ++pattern_counts_[pattern];
      has_time_ |= parser.has_time;
      has_seconds_ |= parser.has_seconds;
      has_zone_ |= parser.has_zone;
      has_meridiem_ |= parser.has_meridiem;
      has_weekday_ |= parser.has_weekday;
    } else if (DateParser time_parser(lower); time_parser.parse_time() && !time_parser.has_zone) {
      times_.add(text);
    } else if (is_numeric_text(lower)) {
      numbers_.add(text);
      add_number_separators(lower);
    } else {
      others_.add(text);
    }
  }

  std::optional<TextFormat> build_format(std::string_view column) const {
    std::string value(column);
    if (!placeholders_.empty()) value = concat("trim(", value, ")");
    for (const std::string& placeholder : placeholders_)
      value = concat("nullif(", value, ", '", placeholder, "')");
    if (2 * dates_.count > text_count_)
      return TextFormat{has_time_ ? "timestamps" : "dates", dates_.example, format_date_cast(value),
                        others_.example};
    if (2 * times_.count > text_count_)
      return TextFormat{"times", times_.example, concat(value, "::time"), others_.example};
    if (2 * numbers_.count > text_count_)
      return TextFormat{"numeric strings", numbers_.example, format_number_cast(value), others_.example};
    return std::nullopt;
  }

 private:
  // A separator is decimal if it is the last of two kinds, or is not followed by exactly three digits.
  void add_number_separators(std::string_view number) {
    has_symbols_ |= number.find_first_not_of("0123456789+-.,e") != std::string_view::npos;
    has_parentheses_ |= number.starts_with('(');
    has_irregular_sign_ |= number.ends_with('-') || number.contains("\u2212");
    has_comma_ |= number.contains(',');
    const size_t last = number.find_last_of(".,");
    if (last == std::string_view::npos) return;
    const size_t first = number.find_first_of(".,");
    const std::string_view fraction = number.substr(last + 1);
    const bool is_comma = number[last] == ',';
    if (first != last) {
      ((number[first] != number[last]) == is_comma ? has_decimal_comma_ : has_decimal_point_) = true;
    } else if (std::min(fraction.size(), fraction.find_first_not_of(kDigits)) != 3) {
      (is_comma ? has_decimal_comma_ : has_decimal_point_) = true;
    }
  }

  std::string format_number_cast(std::string value) const {
    if (has_parentheses_) value = concat("replace(", value, ", '(', '-')");
    // The message must be convertible to any database encoding.
    if (has_irregular_sign_)
      value = concat("regexp_replace(", value, R"(, '^(?:\u2212(.*)|(.*)-)$', '-\1\2'))");
    if (has_symbols_) value = concat("regexp_replace(", value, ", '[^0-9.,eE-]', '', 'g')");
    std::string decimal_comma = concat("translate(", value, ", ',.', '.')::numeric");
    std::string decimal_point = concat("replace(", value, ", ',', '')::numeric");
    if (has_decimal_comma_ != has_decimal_point_ && has_decimal_comma_) return decimal_comma;
    if (!has_comma_) return concat(value, "::numeric");
    if (has_decimal_comma_ != has_decimal_point_) return decimal_point;
    return concat(decimal_point, " if the comma separates thousands, or else ", decimal_comma);
  }

  std::string format_date_cast(const std::string& value) const {
    const size_t max_count = std::ranges::max(pattern_counts_ | std::views::values);
    std::vector<std::string> casts;
    for (const auto& [pattern, count] : pattern_counts_) {
      if (count < max_count) continue;
      // These do not depend on DateStyle.
      if (pattern.contains("DD") && (pattern.starts_with("YYYY") || pattern.contains("Mon") || has_weekday_))
        return concat(value, has_zone_ ? "::timestamptz" : has_time_ ? "::timestamp" : "::date");
      casts.push_back(has_time_ ? concat("to_timestamp(", value, ", '", pattern,
                                         has_meridiem_ ? " HH12:MI" : " HH24:MI", has_seconds_ ? ":SS" : "",
                                         has_meridiem_ ? " AM')" : "')")
                                : concat("to_date(", value, ", '", pattern, "')"));
    }
    return join_items(casts, "or");
  }

  // Without the placeholders.
  size_t text_count_ = 0;
  std::set<std::string> placeholders_;
  FormatMatches dates_;
  FormatMatches times_;
  FormatMatches numbers_;
  FormatMatches others_;
  std::map<std::string, size_t> pattern_counts_;
  bool has_time_ = false;
  bool has_seconds_ = false;
  bool has_zone_ = false;
  bool has_meridiem_ = false;
  bool has_weekday_ = false;
  bool has_symbols_ = false;
  bool has_parentheses_ = false;
  bool has_irregular_sign_ = false;
  bool has_comma_ = false;
  bool has_decimal_comma_ = false;
  bool has_decimal_point_ = false;
};

}  // namespace

std::optional<TextFormat> detect_text_format(std::span<const std::string> texts, std::string_view column) {
  FormatDetector detector;
  for_each_index({0, texts.size()}, 2048, [&](size_t i) { detector.add_text(texts[i]); });
  return detector.build_format(column);
}

}  // namespace pgc
