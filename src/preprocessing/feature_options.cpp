#include "preprocessing/feature_options.h"

#include "preprocessing/coordinate_columns.h"
#include "preprocessing/feature_checks.h"
#include "preprocessing/rounding_noise.h"
#include "preprocessing/sparse/term_weighting.h"
#include "runtime/error.h"

namespace pgc {
namespace {

[[noreturn]] void throw_type_mismatch(const std::string& name, FeatureType::Kind kind,
                                      std::string_view hint) {
  throw Error(ErrorCode::datatype_mismatch,
              concat("cannot use feature type '", get_enum_name(kind, kFeatureTypeNames), "' for feature ",
                     format_quoted(name)),
              hint);
}

constexpr double kTimePeriodSeconds = 86'400;

double resolve_period(const Column& column, const std::string& name, const FeatureType& type) {
  if (type.period == 0 && column.unit == Unit::time) return kTimePeriodSeconds;
  if (type.period == 0)
    throw_type_mismatch(name, type.kind, R"(Specify the period, as in {"type": "cyclic", "period": 24}.)");
  // Such a period is most likely in hours or days.
  if (column.unit != Unit::number && column.unit != Unit::date && type.period < 60) {
    throw_type_mismatch(
        name, type.kind,
        "Specify a \"period\" of at least 60. For this type it is in seconds: a day is 86400.");
  }
  return type.period;
}

// Requires that `is_categorical` is already set from the column types and the option `categorical`.
void apply_feature_type(const Column& column, const std::string& name, const FeatureType& type,
                        FeatureOptions& entry) {
  using enum FeatureType::Kind;
  if (type.kind == categorical) return;
  if (type.kind == exact_text) {
    if (!column.is_text() || column.rules.folds_text)
      throw_type_mismatch(name, type.kind, "Use it for a named column of a text or enum type.");
    return;
  }
  if (type.kind == ordinal && !column.rules.ordinal_levels)
    throw_type_mismatch(name, type.kind, "Use it for a named column of an enum, text or numeric type.");
  if (column.is_text()) throw_type_mismatch(name, type.kind, "Cast the column to a numeric type.");
  if (entry.is_categorical)
    throw_type_mismatch(name, type.kind,
                        "Omit it from \"categorical\", and use a metric other than 'hamming'.");
  entry.is_numeric = true;
  entry.period = type.kind == cyclic ? resolve_period(column, name, type) : 0;
}

void apply_named_options(const FeatureTable& table, const PreprocessingOptions& options,
                         std::vector<FeatureOptions>& feature_options) {
  if (options.transforms.empty() && options.feature_weights.empty() && options.categorical.empty() &&
      options.feature_types.empty() && options.missing_values.empty())
    return;
  const FeatureNameIndex names(table);
  for (const auto& [name, values] : options.missing_values) names.find(name, "missing_values");
  const auto find_feature_options = [&](const std::string& name, std::string_view option) {
    const IndexRange range = names.find(name, option);
    return std::span(feature_options).subspan(range.begin, range.size());
  };
  for (const std::string& name : options.categorical) {
    for (FeatureOptions& entry : find_feature_options(
             name, options.find_feature_type(name) != nullptr ? "feature_types" : "categorical"))
      entry.is_categorical = true;
  }
  // The names are sorted, so an element's value overrides its column's.
  for (const auto& [name, type] : options.feature_types) {
    const size_t feature_index = names.find(name, "feature_types").begin;
    const Column& column =
        std::ranges::upper_bound(table.get_columns(), feature_index, {}, &Column::first_feature_index)[-1];
    for (FeatureOptions& entry : find_feature_options(name, "feature_types"))
      apply_feature_type(column, name, type, entry);
  }
  for (const auto& [name, weight] : options.feature_weights) {
    for (FeatureOptions& entry : find_feature_options(name, "feature_weights")) entry.weight = weight;
  }
  for (const auto& [name, kind] : options.transforms) {
    for (FeatureOptions& entry : find_feature_options(name, "transform")) {
      if (entry.is_categorical)
        throw Error(ErrorCode::invalid_parameter,
                    concat("cannot apply \"transform\" to categorical feature ", format_quoted(name)));
      entry.transform = kind;
    }
  }
}

void validate_metric_features(const FeatureTable& table, Metric metric,
                              const std::vector<FeatureOptions>& feature_options) {
  using enum Metric;
  const std::string_view metric_name = get_enum_name(metric, kMetricNames);
  if (metric == precomputed) {
    throw Error(ErrorCode::invalid_parameter, "metric 'precomputed' requires a source of pairwise distances",
                "Use cluster.assign with a source that returns (key_a, key_b, distance).");
  }
  if (metric == correlation && table.feature_count() < 2) {
    throw Error(ErrorCode::invalid_parameter,
                "metric 'correlation' requires at least two features, but the input has 1 feature",
                "For a source, list the columns in \"features\".");
  }
  if (metric != mahalanobis && metric != cosine && metric != correlation && metric != jaccard &&
      metric != haversine)
    return;
  for (size_t c = 0; c < table.get_columns().size(); ++c) {
    const Column& column = table.get_columns()[c];
    const std::span entries =
        std::span(feature_options).subspan(column.first_feature_index, column.feature_count);
    const bool is_cyclic = std::ranges::any_of(entries, &FeatureOptions::period);
    if (!is_cyclic && std::ranges::none_of(entries, &FeatureOptions::is_categorical)) continue;
    throw Error(ErrorCode::datatype_mismatch,
                concat("metric '", metric_name, "' requires numeric features, but ",
                       describe_column(table, c), is_cyclic ? " is cyclic" : " is categorical"),
                "Exclude the column, or use metric 'euclidean' or 'gower'.");
  }
}

// The properties that follow from a column's type and values, unless an option overrides them.
void apply_column_defaults(const Column& column, const TableStatistics& statistics,
                           std::span<FeatureOptions> feature_options) {
  for (size_t f = column.first_feature_index; f < column.first_feature_index + column.feature_count; ++f) {
    FeatureOptions& entry = feature_options[f];
    if (entry.is_categorical || entry.is_numeric) continue;
    if (column.unit == Unit::time) entry.period = kTimePeriodSeconds;
    entry.is_rounding_noise = is_rounding_noise({statistics.min_values[f], statistics.max_values[f]}, column);
    entry.is_numeric = entry.period > 0 || entry.is_rounding_noise;
  }
}

void validate_special_types(const FeatureTable& table, std::span<const FeatureOptions> feature_options) {
  for (size_t c = 0; c < table.get_columns().size(); ++c) {
    const Column& column = table.get_columns()[c];
    for (const FeatureOptions& entry :
         feature_options.subspan(column.first_feature_index, column.feature_count)) {
      const bool has_transform = entry.transform.value_or(Transform::Kind::none) != Transform::Kind::none;
      if (entry.period > 0 ? !has_transform && !entry.is_categorical
                           : !column.rules.ordinal_levels || !entry.is_categorical)
        continue;
      throw Error(
          ErrorCode::invalid_parameter,
          concat("cannot apply a transform or distribution to ", describe_column(table, c), ", which is ",
                 entry.period > 0 ? "cyclic" : "ordinal"),
          "Omit it from \"transform\" and \"distributions\", or change its entry in \"feature_types\".");
    }
  }
}

}  // namespace

FeatureNameIndex::FeatureNameIndex(const FeatureTable& table) : table_(table) {
  for (size_t c = 0; c < table.get_columns().size(); ++c) {
    const Column& column = table.get_columns()[c];
    ranges_by_name_[column.name] = {column.first_feature_index,
                                    column.first_feature_index + column.feature_count};
    for (size_t element = 0; element < column.feature_count; ++element)
      ranges_by_name_[table.get_feature_name(c, element)] = {column.first_feature_index + element,
                                                             column.first_feature_index + element + 1};
  }
}

IndexRange FeatureNameIndex::find(const std::string& name, std::string_view option) const {
  if (const auto found = ranges_by_name_.find(name); found != ranges_by_name_.end()) return found->second;
  std::vector<std::string> columns;
  for (const Column& column : table_.get_columns()) columns.push_back(format_quoted(column.name));
  throw Error(
      ErrorCode::undefined_column,
      concat("feature ", format_quoted(name), " specified in ", format_quoted(option), " does not exist"),
      table_.has_names()
          ? ""
          : "Pass the alias of a subquery, as in cluster.fit(t, ...) FROM (SELECT a, b FROM ...) t.",
      table_.has_names() ? concat("The features are ", join_items(columns), ".")
                         : "Row constructors such as (a, b) and arrays have no feature names.");
}

std::vector<FeatureOptions> resolve_feature_options(const FeatureTable& table,
                                                    const TableStatistics& statistics,
                                                    const PreprocessingOptions& options) {
  using enum Metric;
  const Metric metric = options.metric;
  const bool is_minkowski =
      metric == euclidean || metric == manhattan || metric == chebyshev || metric == minkowski;
  std::vector<FeatureOptions> feature_options(table.feature_count());
  for (const Column& column : table.get_columns()) {
    const bool is_geometry = column.kind == ColumnKind::point || column.kind == ColumnKind::vector ||
                             column.feature_count > kMaxNarrowArrayLength;
    for (FeatureOptions& entry :
         std::span(feature_options).subspan(column.first_feature_index, column.feature_count)) {
      entry.is_unscaled = is_geometry || !is_minkowski || options.requirements.requires_input_units;
      // For bits, the Manhattan norm counts the mismatches.
      entry.is_categorical = column.is_text() || column.rules.is_categorical ||
                             (metric == hamming && column.format != ColumnFormat::bits);
    }
  }
  apply_named_options(table, options, feature_options);
  for (const Column& column : table.get_columns()) apply_column_defaults(column, statistics, feature_options);
  validate_metric_features(table, metric, feature_options);
  if (metric == haversine) find_position_features(table, options);
  if (is_minkowski && validate_geometry_units(table, options)) {
    for (FeatureOptions& entry : feature_options) entry.is_unscaled = true;
  }
  if (options.adjust_feature_options) options.adjust_feature_options(table, statistics, feature_options);
  validate_special_types(table, feature_options);
  return feature_options;
}

ColumnRules resolve_column_rules(
    const Column& column, const std::string& name, const PreprocessingOptions& options,
    const std::function<std::shared_ptr<const CategoryLevels>()>& get_enum_levels) {
  using enum FeatureType::Kind;
  // A value without terms has no direction.
  if (column.kind == ColumnKind::sparse)
    return {.is_blank_missing = TermWeighting(column.sparse_type, options).is_normalized()};
  if (column.kind != ColumnKind::scalar && !column.is_text()) return {};
  const FeatureType* type = options.find_feature_type(name);
  if (type != nullptr && type->kind == ordinal) {
    if (!type->levels && column.kind == ColumnKind::enumeration) return {.ordinal_levels = get_enum_levels()};
    if (!type->levels || type->levels->is_text() != column.is_text() || column.unit != Unit::number) {
      throw_type_mismatch(
          name, ordinal,
          concat(R"(List the levels in order, as in {"type": "ordinal", "levels": )",
                 column.is_text() ? R"(["low", "high"]}.)" : "[1, 5, 20]}, for a column of numbers."));
    }
    return {.ordinal_levels = type->levels};
  }
  const bool is_categorical = std::ranges::contains(options.categorical, name) ||
                              std::ranges::contains(options.method_categorical, name) ||
                              is_code_column(column, options);
  if (!is_categorical && !column.is_text()) return {};
  return {.is_categorical = !column.is_text(),
          .folds_text = column.is_text() && (type == nullptr || type->kind != exact_text),
          .is_blank_missing = options.is_missing_automatic,
          .has_missing_level = options.is_missing_automatic && options.missing == MissingPolicy::skip};
}

Feature make_unfitted_feature(const FeatureTable& table, size_t column, size_t element,
                              const FeatureOptions& options) {
  const Column& definition = table.get_columns()[column];
  Feature feature;
  feature.name = table.get_feature_name(column, element);
  feature.column = table.has_names() ? definition.name : feature.name;
  feature.unit = definition.unit;
  if (element == 0 || definition.kind == ColumnKind::array) feature.type_class = definition.type_class;
  feature.format = definition.format;
  feature.srid = definition.srid;
  feature.ordinal_levels = definition.rules.ordinal_levels;
  feature.period = options.period;
  return feature;
}

}  // namespace pgc
