#include "report/sql_export/column_reading.h"

#include "preprocessing/missing_values.h"
#include "runtime/error.h"

namespace pgc::report::sql {
namespace {

// Exact, and infinite for an infinite value.
std::string format_seconds(const std::string& element, const Feature& feature) {
  // Without the time zone, extract() is not immutable.
  if (feature.unit == Unit::timestamptz)
    return concat("extract(epoch FROM ", element, " AT TIME ZONE 'UTC')");
  const std::string seconds = concat("extract(epoch FROM ", element, ")");
  return feature.type_class == TypeClass::timetz ? concat("mod(", seconds, " + 86400, 86400)") : seconds;
}

// As NumericConverter::read_double.
std::string format_double(const std::string& element, const Feature& feature) {
  if (feature.unit == Unit::date)
    return concat("(CASE WHEN isfinite(", element, ") THEN ", element, " - date '1970-01-01' END)::float8");
  if (feature.unit != Unit::number) return format_seconds(element, feature) + "::float8";
  return concat(element,
                feature.type_class == TypeClass::boolean ? "::integer"
                : feature.type_class == TypeClass::money ? "::numeric"
                                                         : "",
                "::float8");
}

// As NumericConverter::read_exact, in which an interval's year has 360 days instead of 365.25.
std::string format_exact_number(const std::string& element, const Feature& feature) {
  if (feature.unit == Unit::number) return element + "::numeric";
  const std::string seconds = format_seconds(element, feature);
  return feature.unit == Unit::interval ? concat(seconds, " - 453600 * extract(year FROM ", element, ")")
                                        : seconds;
}

// Empty if the feature accepts every finite value.
std::string format_domain_condition(const Encoding& encoding, size_t dim, const std::string& value) {
  const Transform& transform = encoding.get_active_feature(dim).transform;
  if (encoding.get_space().metric == Metric::jaccard) return concat(value, " IN (0, 1)");
  if (const auto position = encoding.get_metric_transform().get_position_dims();
      position && position->contains(dim))
    return concat("abs(", value, ") <= ", dim == position->longitude ? 360 : 90);
  if (transform.get_kind() == Transform::Kind::lognormal) return concat(value, " > 0");
  if (transform.get_kind() == Transform::Kind::poisson) return concat(value, " = abs(floor(", value, "))");
  if (transform.get_kind() != Transform::Kind::logit || !transform.has_explicit_bounds()) return {};
  return concat(value, " BETWEEN ", format_literal(transform.get_bounds().min), " AND ",
                format_literal(transform.get_bounds().max));
}

class ColumnReader {
 public:
  ColumnReader(const Encoding& encoding, const ReadingOptions& options, ExpressionBuilder& builder)
      : encoding_(encoding),
        policy_(encoding.get_missing_policy()),
        options_(options),
        builder_(builder),
        missing_values_(encoding) {}

  void read_column(const InputColumn& column) {
    const std::string name = quote_name(column.name);
    const TypeClass type_class = encoding_.get_features()[column.features.begin].type_class;
    if (const Feature& first = encoding_.get_features()[column.features.begin];
        first.format != ColumnFormat::plain && (!column.is_scalar || first.format == ColumnFormat::bits))
      return read_formatted_column(name, first, column.features.size());
    if (column.is_scalar) return read_element(name);
    if (type_class == TypeClass::point) {
      for (size_t i = 0; i < column.features.size(); ++i) read_element(concat(name, "[", i, "]"));
      return;
    }
    const std::string array = type_class == TypeClass::vector ? concat("(", name, "::real[])") : name;
    builder_.add_condition(concat(
        "(cardinality(", array, ") <> ", column.features.size(),
        options_.allows_subqueries ? "" : concat(" OR array_ndims(", array, ") > 1"), ") IS NOT TRUE"));
    // An array can have any lower bound and several dimensions.
    const std::string flattened = type_class == TypeClass::vector ? builder_.add_variable(array)
                                  : options_.allows_subqueries
                                      ? builder_.add_variable(concat("ARRAY(SELECT unnest(", name, "))"))
                                      : "";
    for (size_t i = 0; i < column.features.size(); ++i) {
      read_element(flattened.empty() ? concat(name, "[array_lower(", name, ", 1) + ", i, "]")
                                     : concat(flattened, "[", i + 1, "]"));
    }
  }

  // Call it after all columns are read, so that they share one subquery.
  std::vector<Number> apply_missing_policy() {
    add_row_conditions();
    std::vector<Number> values;
    for_each_index({0, readings_.size()}, 1024, [&](size_t f) {
      const Feature& feature = encoding_.get_features()[f];
      const auto& [value, presence] = readings_[f];
      const double min_magnitude = feature.type_class == TypeClass::boolean ? 1 : kMinDouble;
      if (!accepts_missing_values()) {
        values.push_back({value, min_magnitude});
      } else if (policy_ == MissingPolicy::marginalize) {
        values.push_back({concat("CASE WHEN ", presence, " THEN ", value, " END"), min_magnitude, true});
      } else {
        const double mean = feature.is_categorical()
                                ? feature.levels->find_level(feature.mean) + kUnseenLevel + 1
                                : feature.mean;
        values.push_back(
            {concat("CASE WHEN ", presence, " THEN ", value, " ELSE ", format_literal(mean), " END")});
      }
    });
    return values;
  }

 private:
  struct Reading {
    std::string value;
    // A condition that is true unless the value is missing.
    std::string presence;
  };

  // A value of another length or SRID, which cluster.predict rejects, has no cluster.
  void read_formatted_column(const std::string& name, const Feature& first, size_t feature_count) {
    const bool is_bits = first.format == ColumnFormat::bits;
    const std::string mismatch = is_bits ? concat("length(", name, ") <> ", feature_count)
                                         : concat("ST_SRID(", name, ") <> ", first.srid);
    if (is_bits || first.srid != kUnreadSrid) builder_.add_condition(concat("(", mismatch, ") IS NOT TRUE"));
    for (size_t i = 0; i < feature_count; ++i) {
      const std::string element = format_element_sql(first.format, name, i);
      // get_bit() raises an error beyond the end of the string.
      read_element(is_bits ? concat("(CASE WHEN length(", name, ") > ", i, " THEN ", element, " END)")
                           : element);
    }
  }

  bool accepts_missing_values() const {
    return policy_ == MissingPolicy::mean || policy_ == MissingPolicy::marginalize;
  }

  std::string format_presence(const std::string& number, size_t feature_index) const {
    // In PostgreSQL, NaN is greater than infinity.
    std::string condition = concat("abs(", number, ") < 'Infinity'");
    for (const auto [min, max] : missing_values_.get_ranges(feature_index)) {
      condition += min == max ? concat(" AND ", number, " <> ", format_literal(min))
                              : concat(" AND ", number, " NOT BETWEEN ", format_literal(min), " AND ",
                                       format_literal(max));
    }
    return condition;
  }

  std::string format_number_lookup(const std::string& element, size_t feature_index,
                                   const CategoryLevels& levels, const LookupResults& results) const {
    const Feature& feature = encoding_.get_features()[feature_index];
    const std::string number = format_double(element, feature);
    std::string cases;
    MemoryReservation memory(256 * levels.size());
    const auto add_case = [&](const std::string& literal, size_t level) {
      cases += concat(" WHEN ", literal, " THEN ", results.first_level + level);
    };
    for_each_index({0, levels.size()}, 1024, [&](size_t level) {
      const double code = levels.get_code(level);
      if (code == kMissingCode) return;
      const std::string* digits = levels.find_text(code);
      add_case(digits != nullptr ? quote_text(*digits) : format_literal(code), level);
    });
    // A real also matches the ordinal level with the same digits.
    for_each_index({0, feature.is_ordinal() ? levels.size() : 0}, 1024, [&](size_t level) {
      const double rounded = static_cast<float>(levels.get_code(level));
      if (rounded != levels.get_code(level)) add_case(format_literal(rounded), level);
    });
    const std::string key = levels.uses_sql_equality() ? format_exact_number(element, feature) : number;
    return concat(
        "CASE WHEN ", format_presence(number, feature_index), " THEN ",
        cases.empty() ? results.unseen : concat("CASE ", key, cases, " ELSE ", results.unseen, " END"),
        " ELSE ", results.missing, " END");
  }

  void read_element(const std::string& element) {
    const size_t f = readings_.size();
    const Feature& feature = encoding_.get_features()[f];
    if (!feature.is_categorical() && !feature.is_ordinal()) {
      const std::string number = builder_.add_variable(format_double(element, feature));
      readings_.push_back({number, format_presence(number, f)});
      return;
    }
    const CategoryLevels& levels = feature.is_ordinal() ? *feature.ordinal_levels : *feature.levels;
    const ColumnRules rules = encoding_.get_column_rules(f);
    // A value that is not an ordinal level gets rank 0.
    LookupResults results{1, "NULL::integer", "0"};
    if (feature.is_categorical()) {
      results.first_level = kUnseenLevel + 1;
      results.unseen = concat(kUnseenLevel);
      if (rules.has_missing_level)
        results.missing = concat(levels.find_level(kMissingCode) + kUnseenLevel + 1);
    }
    // Without levels, the type of the column is unknown, but every type converts to text.
    const std::string lookup = levels.is_text() || levels.size() == 0
                                   ? format_text_lookup(element, feature, rules, missing_values_.get_texts(f),
                                                        results, options_.charset)
                                   : format_number_lookup(element, f, levels, results);
    const std::string level =
        builder_.add_variable(feature.is_ordinal() ? concat("(", lookup, ")::float8") : lookup);
    readings_.push_back({level, rules.has_missing_level ? "true" : level + " IS NOT NULL"});
  }

  void add_row_conditions() {
    const std::vector<Feature>& features = encoding_.get_features();
    const Metric metric = encoding_.get_space().metric;
    std::vector<std::string> presences;
    std::vector<std::string> zero_norm_conditions;
    for (size_t f = 0; f < features.size(); ++f) {
      const auto& [value, presence] = readings_[f];
      if (!accepts_missing_values() && presence != "true") builder_.add_condition(presence);
      if (features[f].is_ordinal()) builder_.add_condition(concat(value, " IS DISTINCT FROM 0"));
      presences.push_back(presence);
      zero_norm_conditions.push_back(features[f].is_categorical()
                                         ? "false"
                                         : concat(value, " = ",
                                                  metric == Metric::cosine ? "0" : readings_[0].value,
                                                  accepts_missing_values() ? " AND " + presence : ""));
    }
    if (compares_shared_features(policy_, metric))
      builder_.add_condition(concat("(", join_texts(presences, " OR "), ")"));
    if (metric == Metric::cosine || metric == Metric::correlation)
      builder_.add_condition(concat("(", join_texts(zero_norm_conditions, " AND "), ") IS NOT TRUE"));
    for (size_t j = 0; j < encoding_.active_numeric_count(); ++j) {
      const auto& [value, presence] = readings_[encoding_.get_active_features()[j]];
      const std::string condition = format_domain_condition(encoding_, j, value);
      if (condition.empty()) continue;
      builder_.add_condition(
          accepts_missing_values() ? concat("(", condition, " OR (", presence, ") IS NOT TRUE)") : condition);
    }
  }

  const Encoding& encoding_;
  MissingPolicy policy_;
  const ReadingOptions& options_;
  ExpressionBuilder& builder_;
  MissingValueFilter missing_values_;
  // Indexed by feature.
  std::vector<Reading> readings_;
};

}  // namespace

std::vector<InputColumn> list_input_columns(const Encoding& encoding,
                                            const std::optional<std::vector<std::string>>& names) {
  const std::vector<Feature>& features = encoding.get_features();
  if (!encoding.has_names() && names && names->size() == 1 && features.size() > 1)
    return {{names->front(), {0, features.size()}, false}};
  std::vector<InputColumn> columns;
  for (size_t f = 0; f < features.size(); ++f) {
    if (columns.empty() || columns.back().name != features[f].column)
      columns.push_back({features[f].column, {f, f}, features[f].name == features[f].column});
    ++columns.back().features.end;
    columns.back().is_scalar &= columns.back().features.size() == 1;
  }
  if (names && names->size() != columns.size()) {
    throw Error(ErrorCode::invalid_parameter,
                concat("\"features\" has ", format_count(names->size(), "name"), ", but the model has ",
                       format_count(columns.size(), "column")));
  }
  for (size_t c = 0; names && c < columns.size(); ++c) columns[c].name = (*names)[c];
  return columns;
}

std::vector<Number> read_features(const Encoding& encoding, std::span<const InputColumn> columns,
                                  const ReadingOptions& options, ExpressionBuilder& builder) {
  ColumnReader reader(encoding, options, builder);
  for (const InputColumn& column : columns) reader.read_column(column);
  return reader.apply_missing_policy();
}

}  // namespace pgc::report::sql
