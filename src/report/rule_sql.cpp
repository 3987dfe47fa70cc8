#include "report/rule_sql.h"

#include <array>
#include <charconv>
#include <map>
#include <ranges>

#include "report/formatting.h"

namespace pgc::report {
namespace {

std::string format_number_literal(double value) {
  const double magnitude = std::abs(value);
  if (magnitude == 0 || (magnitude >= 1e-5 && magnitude <= 1e18)) return format_decimal(value);
  // The shortest text that reads back as `value`.
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific).ptr};
}

// A date is compared through its epoch, which counts seconds.
double convert_to_sql_number(double value, Unit unit) {
  return unit == Unit::date ? value * kSecondsPerDay : value;
}

std::string join_terms(const std::vector<std::string>& terms, std::string_view separator) {
  return terms | std::views::join_with(separator) | std::ranges::to<std::string>();
}

// Excludes NaN and infinities on the unbounded sides of `condition`. In SQL, NaN is greater than infinity.
void add_finite_test(const ColumnExpression& column, const Condition& condition,
                     std::vector<std::string>& terms) {
  if (column.unit != Unit::number) {
    if (std::isinf(condition.lower_bound) || std::isinf(condition.upper_bound))
      terms.push_back(concat("isfinite(", column.expression, ")"));
    return;
  }
  if (std::isinf(condition.lower_bound)) terms.push_back(concat(column.expression, " > '-Infinity'"));
  if (std::isinf(condition.upper_bound)) terms.push_back(concat(column.expression, " < 'Infinity'"));
}

}  // namespace

ClauseWriter::ClauseWriter(const ClusteredRows& clustered_rows, const SqlDialect& dialect,
                           std::span<const ClusterRule> rules)
    : features_(clustered_rows.get_features()),
      dialect_(dialect),
      compares_doubles_(features_.size(), false) {
  std::map<uint32_t, ValueIdMap> constants;
  for_each_index({0, rules.size()}, 1024, [&](size_t r) {
    for (const Condition& condition : rules[r].conditions) {
      if (!dialect.columns[condition.feature].has_rounded || is_exact_category(condition.feature)) continue;
      ValueIdMap& feature_constants = constants[condition.feature];
      for (const double code : condition.get_codes()) feature_constants.add(code);
      for (const double bound : {condition.lower_bound, condition.upper_bound}) feature_constants.add(bound);
    }
  });
  // Rounding is monotonic, so a value can only change sides of a constant by rounding to it.
  for (const auto& [feature, values] : constants) {
    for (const Points* rows : {&clustered_rows.get_rows(), &clustered_rows.get_skipped_rows()}) {
      for_each_index({0, rows->size()}, 16, [&](size_t row) {
        compares_doubles_[feature] |= values.find((*rows)[row][feature]) != ValueIdMap::kAbsent;
      });
    }
  }
}

bool ClauseWriter::is_exact_category(uint32_t feature) const {
  return dialect_.columns[feature].is_exact && features_[feature].is_categorical() &&
         features_[feature].levels->uses_sql_equality();
}

std::string ClauseWriter::format_as_number(uint32_t feature) const {
  const ColumnExpression& column = dialect_.columns[feature];
  return concat(
      column.unit == Unit::number ? column.expression : concat("extract(epoch FROM ", column.expression, ")"),
      compares_doubles_[feature] ? "::float8" : "");
}

std::string ClauseWriter::format_comparison(uint32_t feature, std::string_view comparison_operator,
                                            double value) const {
  const ColumnExpression& column = dialect_.columns[feature];
  const double number = convert_to_sql_number(value, column.unit);
  // Intervals compare with years of 360 days, but are clustered with years of 365.25.
  const bool is_instant =
      column.unit != Unit::number && column.unit != Unit::interval && column.unit != Unit::time;
  const bool is_integer = number == std::floor(number) && value == std::floor(value);
  if (column.unit == Unit::time && is_integer && value >= 0 && value < kSecondsPerDay)
    return concat(column.expression, " ", comparison_operator, " '", format_value(value, Unit::time), "'");
  const std::string timestamp =
      is_instant && is_integer && !compares_doubles_[feature] ? format_timestamp(number) : "";
  if (timestamp.empty())
    return concat(format_as_number(feature), " ", comparison_operator, " ", format_number_literal(number));
  const std::string_view zone = column.unit != Unit::timestamptz ? ""
                                : timestamp.contains(' ')        ? "+00"
                                                                 : " 00:00+00";
  return concat(column.expression, " ", comparison_operator, " '", timestamp, zone, "'");
}

std::string ClauseWriter::format_literal(uint32_t feature, double code) const {
  const ColumnExpression& column = dialect_.columns[feature];
  const CategoryLevels* levels = features_[feature].levels.get();
  const std::string* text = levels != nullptr ? levels->find_text(code) : nullptr;
  if (text != nullptr && levels->is_text()) return dialect_.quote_literal(*text);
  if (column.is_boolean) return code == 0 ? "false" : "true";
  if (column.unit == Unit::interval && is_exact_category(feature))
    return concat("'", text != nullptr ? *text : format_decimal(code), " seconds'");
  return text != nullptr ? *text : format_number_literal(convert_to_sql_number(code, column.unit));
}

void ClauseWriter::add_literals(uint32_t feature, double code, std::vector<std::string>& literals) const {
  const auto& spellings = dialect_.columns[feature].spellings;
  if (const auto found = spellings.find(code); found != spellings.end()) {
    for_each_index({0, found->second.size()}, 256,
                   [&](size_t i) { literals.push_back(dialect_.quote_literal(found->second[i])); });
  } else if (code != kMissingCode && !features_[feature].is_ordinal()) {
    literals.push_back(format_literal(feature, code));
  }
}

std::string ClauseWriter::format_list(uint32_t feature, std::vector<std::string> literals,
                                      bool is_negated) const {
  const ColumnExpression& column = dialect_.columns[feature];
  if (literals.empty()) return is_negated ? concat(column.expression, " IS NOT NULL") : "false";
  if (!column.equality_operator.empty()) {
    for (std::string& literal : literals)
      literal = concat(column.expression, " ", column.equality_operator, " ", literal);
    return concat(is_negated ? "NOT (" : "(", join_terms(literals, " OR "), ")");
  }
  const bool compares_intervals = is_exact_category(feature) && column.unit == Unit::interval;
  const std::string left_operand = compares_intervals ? column.expression : format_as_number(feature);
  if (literals.size() == 1) return concat(left_operand, is_negated ? " <> " : " = ", literals[0]);
  return concat(left_operand, is_negated ? " NOT IN (" : " IN (", join_terms(literals, ", "), ")");
}

// Empty unless the column's type has a more readable form than that of format_list.
std::string ClauseWriter::format_equality(uint32_t feature, double code, bool is_negated) const {
  const ColumnExpression& column = dialect_.columns[feature];
  if (code == kMissingCode) return {};
  if (column.is_boolean) return concat((code == 0) != is_negated ? "NOT " : "", column.expression);
  const bool has_exact_literal =
      is_exact_category(feature) &&
      (column.unit == Unit::interval || features_[feature].levels->find_text(code) != nullptr);
  if (column.unit == Unit::number || has_exact_literal) return {};
  return format_comparison(feature, is_negated ? "<>" : "=", code);
}

// A negated `condition` without codes requires only that the value is not missing.
void ClauseWriter::add_category_terms(const Condition& condition, std::vector<std::string>& terms) const {
  const uint32_t feature = condition.feature;
  const ColumnExpression& column = dialect_.columns[feature];
  const bool lists_missing = std::ranges::contains(condition.get_codes(), kMissingCode);
  const bool selects_missing = features_[feature].is_categorical() &&
                               features_[feature].levels->has_missing_level() &&
                               lists_missing != condition.is_negated;
  std::vector<std::string> literals;
  for (const double code : condition.get_codes()) add_literals(feature, code, literals);
  if (condition.is_negated && !selects_missing && !lists_missing)
    add_literals(feature, kMissingCode, literals);
  std::ranges::sort(literals);

  std::vector<std::string> alternatives;
  if (selects_missing && (lists_missing || column.has_null))
    alternatives.push_back(concat(column.expression, " IS NULL"));
  std::vector<std::string> finite_tests;
  if (column.has_non_finite) add_finite_test(column, {}, finite_tests);
  if (selects_missing && lists_missing && column.has_non_finite)
    alternatives.push_back(concat("NOT (", join_terms(finite_tests, " AND "), ")"));
  if (!literals.empty() || (!selects_missing && !column.has_non_finite)) {
    const std::string equality =
        condition.code_count == 1 ? format_equality(feature, condition.codes[0], condition.is_negated) : "";
    alternatives.push_back(equality.empty() ? format_list(feature, literals, condition.is_negated)
                                            : equality);
  }
  if (!alternatives.empty())
    terms.push_back(alternatives.size() == 1 ? alternatives[0]
                                             : concat("(", join_terms(alternatives, " OR "), ")"));
  if (condition.is_negated && !selects_missing) terms.append_range(finite_tests);
}

std::string ClauseWriter::format_ordinal_condition(const Condition& condition) const {
  const uint32_t feature = condition.feature;
  const CategoryLevels& levels = *features_[feature].ordinal_levels;
  std::vector<std::string> literals;
  for_each_index({0, levels.size()}, 256, [&](size_t level) {
    const auto rank = static_cast<double>(level + 1);
    if (!condition.matches(rank)) return;
    if (levels.is_text()) return add_literals(feature, rank, literals);
    const double value = levels.get_code(level);
    literals.push_back(
        format_literal(feature, dialect_.columns[feature].is_float4 ? static_cast<float>(value) : value));
  });
  return format_list(feature, literals, false);
}

void ClauseWriter::add_range_terms(const Condition& condition, std::vector<std::string>& terms) const {
  const uint32_t feature = condition.feature;
  const ColumnExpression& column = dialect_.columns[feature];
  if (condition.is_negated) {
    terms.push_back(concat("(", format_comparison(feature, ">", condition.upper_bound), " OR ",
                           format_comparison(feature, "<=", condition.lower_bound), ")"));
  } else {
    if (std::isfinite(condition.lower_bound))
      terms.push_back(format_comparison(feature, ">", condition.lower_bound));
    if (std::isfinite(condition.upper_bound))
      terms.push_back(format_comparison(feature, "<=", condition.upper_bound));
  }
  if (column.has_non_finite) add_finite_test(column, condition.is_negated ? Condition{} : condition, terms);
}

std::string ClauseWriter::format_rule(const ClusterRule& rule) const {
  std::vector<std::string> terms;
  for (const Condition& condition : rule.conditions) {
    if (features_[condition.feature].is_ordinal()) {
      terms.push_back(format_ordinal_condition(condition));
    } else {
      condition.code_count > 0 ? add_category_terms(condition, terms) : add_range_terms(condition, terms);
    }
  }
  for (const uint32_t feature : rule.required_features)
    add_category_terms({.feature = feature, .is_negated = true}, terms);
  return terms.empty() ? "true" : join_terms(terms, " AND ");
}

}  // namespace pgc::report
