// Formats a rule as a SQL WHERE clause.
#pragma once

#include <functional>
#include <map>

#include "report/rules.h"

namespace pgc::report {

// The SQL expression for a feature, and how its comparisons differ from those of doubles.
struct ColumnExpression {
  // Quoted, and subscripted or cast as needed.
  std::string expression;
  Unit unit = Unit::number;
  bool is_boolean = false;
  // The type has values that a double cannot represent exactly.
  bool is_exact = false;
  // The source has a NaN or an infinity, which is a missing value here but compares in SQL.
  bool has_non_finite = false;
  // The source may contain a value that was rounded in conversion to double.
  bool has_rounded = false;
  // Empty if `=` is the equality operator.
  std::string equality_operator = {};
  bool is_float4 = false;
  bool has_null = false;
  // For text: the spellings in the source of each folded category or ordinal rank, and under kMissingCode
  // those of a missing value. Listing them selects the same rows in any locale, unlike lower() and trim().
  std::map<double, std::vector<std::string>> spellings = {};
};

struct SqlDialect {
  // Indexed by feature.
  std::vector<ColumnExpression> columns;
  std::function<std::string(std::string_view text)> quote_literal;
  MemoryReservation spellings_memory = {};
};

class ClauseWriter {
 public:
  // `clustered_rows` and `dialect` must outlive the writer.
  ClauseWriter(const ClusteredRows& clustered_rows, const SqlDialect& dialect,
               std::span<const ClusterRule> rules);

  // The WHERE condition for `rule`, which must be in `rules`. It is independent of DateStyle and TimeZone.
  std::string format_rule(const ClusterRule& rule) const;

 private:
  void add_category_terms(const Condition& condition, std::vector<std::string>& terms) const;
  void add_range_terms(const Condition& condition, std::vector<std::string>& terms) const;
  std::string format_ordinal_condition(const Condition& condition) const;
  void add_literals(uint32_t feature, double code, std::vector<std::string>& literals) const;
  std::string format_list(uint32_t feature, std::vector<std::string> literals, bool is_negated) const;
  std::string format_equality(uint32_t feature, double code, bool is_negated) const;
  std::string format_literal(uint32_t feature, double code) const;
  std::string format_comparison(uint32_t feature, std::string_view comparison_operator, double value) const;
  std::string format_as_number(uint32_t feature) const;
  bool is_exact_category(uint32_t feature) const;

  const std::vector<Feature>& features_;
  const SqlDialect& dialect_;
  // Per feature: a rounded value equals a constant of some rule, so SQL must also compare doubles.
  Buffer<bool> compares_doubles_;
};

}  // namespace pgc::report
