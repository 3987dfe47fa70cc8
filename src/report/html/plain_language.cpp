#include "report/html/plain_language.h"

#include "report/formatting.h"

namespace pgc::report {
namespace {

bool is_ascii_upper(char character) { return character >= 'A' && character <= 'Z'; }
bool is_ascii_lower(char character) { return character >= 'a' && character <= 'z'; }

// Has enough digits to select the same rows as the SQL constant.
std::string format_threshold(double value, Unit unit) {
  const bool is_short_integer = unit == Unit::number && value == std::floor(value) && std::abs(value) < 1e15;
  return concat(format_value(value, unit, is_short_integer ? 3 : 15),
                unit == Unit::timestamptz ? " UTC" : "");
}

std::string describe_values(const Feature& feature, const FeatureProfile& profile,
                            const Condition& condition) {
  std::vector<std::string> values;
  for (const double code : condition.get_codes()) {
    const double level =
        feature.is_categorical() ? feature.levels->find_level(code) : CategoryLevels::kUnseen;
    if (code == kMissingCode) {
      values.emplace_back("missing");
    } else if (level != CategoryLevels::kUnseen) {
      values.push_back(truncate_text(feature.levels->format_label(static_cast<size_t>(level)), 80));
    } else {
      values.push_back(!profile.is_binary ? format_threshold(code, feature.unit) : code == 0 ? "no" : "yes");
    }
  }
  std::ranges::sort(values);
  if (!condition.is_negated) return concat("is ", join_items(values, "or"));
  return values.size() == 1 ? concat("is not ", values[0]) : concat("is neither ", join_items(values, "nor"));
}

std::string describe_ordinal_range(const Feature& feature, const Condition& condition) {
  std::vector<std::string> values;
  for_each_index({0, feature.ordinal_levels->size()}, 256, [&](size_t level) {
    if (condition.matches(static_cast<double>(level + 1)))
      values.push_back(truncate_text(feature.ordinal_levels->format_label(level), 80));
  });
  return values.size() > 3 ? concat("is from ", values.front(), " to ", values.back())
                           : concat("is ", join_items(values, "or"));
}

std::string describe_range(const Feature& feature, const Condition& condition) {
  const bool is_instant = feature.unit != Unit::number && feature.unit != Unit::interval;
  const auto describe_above = [&](double bound) {
    return concat(is_instant ? "after " : "more than ", format_threshold(bound, feature.unit));
  };
  const auto describe_at_most = [&](double bound) {
    return concat(is_instant ? "no later than " : "at most ", format_threshold(bound, feature.unit));
  };
  const double lower = condition.lower_bound;
  const double upper = condition.upper_bound;
  if (condition.is_negated) return concat("is ", describe_above(upper), " or ", describe_at_most(lower));
  if (std::isinf(lower)) return concat("is ", std::isinf(upper) ? "not missing" : describe_at_most(upper));
  return concat("is ", describe_above(lower),
                std::isinf(upper) ? "" : concat(" and ", describe_at_most(upper)));
}

}  // namespace

std::string format_column_words(std::string_view name) {
  const std::string text = truncate_text(name, 200);
  std::string words;
  for (size_t i = 0; i < text.size(); ++i) {
    const char character = text[i] == '_' ? ' ' : text[i];
    const bool is_at_boundary = words.empty() || words.back() == ' ';
    if (character == ' ' && is_at_boundary) continue;
    if (is_ascii_upper(character) && !is_at_boundary && is_ascii_lower(text[i - 1])) words += ' ';
    const bool starts_word = words.empty() || words.back() == ' ';
    const bool is_title_case = starts_word && is_ascii_upper(character) && is_ascii_lower(text[i + 1]);
    words += is_title_case ? static_cast<char>(character - 'A' + 'a') : character;
  }
  if (words.ends_with(' ')) words.pop_back();
  return words.empty() ? text : words;
}

std::string capitalize_text(std::string text) {
  if (is_ascii_lower(text[0])) text[0] = static_cast<char>(text[0] - 'a' + 'A');
  return text;
}

std::vector<std::string> describe_rule(const Profile& profile, const ClusterRule& rule) {
  const std::vector<Feature>& features = profile.get_clustered_rows().get_features();
  std::vector<std::string> clauses;
  for (const Condition& condition : rule.conditions) {
    const Feature& feature = features[condition.feature];
    clauses.push_back(concat(format_column_words(feature.name), " ",
                             feature.is_ordinal() ? describe_ordinal_range(feature, condition)
                             : condition.code_count > 0
                                 ? describe_values(feature, profile.get_feature(condition.feature), condition)
                                 : describe_range(feature, condition)));
  }
  std::vector<std::string> required_names;
  for (const uint32_t f : rule.required_features)
    required_names.push_back(format_column_words(features[f].name));
  if (!required_names.empty())
    clauses.push_back(
        concat(join_items(required_names), required_names.size() == 1 ? " is" : " are", " not missing"));
  return clauses;
}

}  // namespace pgc::report
