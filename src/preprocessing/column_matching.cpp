#include "preprocessing/column_matching.h"

#include <cmath>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "preprocessing/sparse/sparse_encoding.h"
#include "runtime/error.h"

namespace pgc {
namespace {

struct ModelColumn {
  std::string name;
  size_t feature_count;
};

std::vector<ModelColumn> get_model_columns(const Encoding& encoding) {
  std::vector<ModelColumn> columns;
  for (const Feature& feature : encoding.get_features()) {
    if (columns.empty() || columns.back().name != feature.column) columns.push_back({feature.column, 0});
    ++columns.back().feature_count;
  }
  return columns;
}

std::string format_features_detail(const Encoding& encoding) {
  std::vector<std::string> names;
  for (const ModelColumn& column : get_model_columns(encoding)) names.push_back(format_quoted(column.name));
  return encoding.has_names() ? concat("The model was fitted on ", join_items(names), ".")
                              : "The model was fitted on unnamed features, which are matched by position.";
}

// Days and seconds must not be mixed. Unit::number is compatible with both.
bool is_unit_compatible(Unit a, Unit b) {
  const auto is_instant = [](Unit unit) { return unit == Unit::timestamp || unit == Unit::timestamptz; };
  return a == b || a == Unit::number || b == Unit::number || (is_instant(a) && is_instant(b));
}

bool has_same_levels(const CategoryLevels& a, const CategoryLevels& b) {
  const auto is_same_level = [&](size_t level) { return a.get_code(level) == b.get_code(level); };
  return &a == &b ||
         (a.size() == b.size() && std::ranges::all_of(std::views::iota(size_t{0}, a.size()), is_same_level));
}

// A subquery with columns f1, f2, ... is indistinguishable from (a, b). If the model's columns have such
// names too, they are matched by name, unless matching by position is also possible and would differ.
bool is_subquery_alias(const Encoding& encoding, const std::vector<std::string>& column_names) {
  const std::vector<ModelColumn> columns = get_model_columns(encoding);
  const auto is_numbered = [](const ModelColumn& column) {
    return column.name.size() > 1 && column.name[0] == 'f' &&
           column.name.find_first_not_of("0123456789", 1) == std::string::npos;
  };
  if (!encoding.has_names() || column_names.size() < 2 || !std::ranges::all_of(columns, is_numbered))
    return false;
  if (columns.size() == column_names.size() &&
      !std::ranges::equal(columns, column_names, {}, &ModelColumn::name)) {
    throw Error(
        ErrorCode::ambiguous_column,
        "row fields match the model's columns differently by name and by position",
        "Pass the features as an ARRAY in the model's column order, or pass the row of a table or view.",
        format_features_detail(encoding));
  }
  return true;
}

}  // namespace

void throw_implicit_order() {
  throw Error(
      ErrorCode::ambiguous_column, "cannot match named columns to a model of unnamed features",
      "Pass the columns in the order of the fit, as a row such as (a, b) or, for a source, in \"features\". "
      "To match columns by name, fit on a table alias or with cluster.fit_from.",
      "The model was fitted on a row constructor or an array, so it cannot check the order of the columns.");
}

std::vector<size_t> match_columns(const Encoding& encoding, const std::vector<std::string>& column_names,
                                  bool has_names, bool is_order_explicit) {
  std::vector<size_t> all_indices(column_names.size());
  std::iota(all_indices.begin(), all_indices.end(), 0);
  if (!has_names && !is_subquery_alias(encoding, column_names)) return all_indices;

  std::unordered_multimap<std::string_view, size_t> indices_by_name;
  for (const size_t index : all_indices) indices_by_name.emplace(column_names[index], index);
  std::vector<size_t> selected;
  for (const ModelColumn& column : get_model_columns(encoding)) {
    const size_t count = indices_by_name.count(column.name);
    if (count == 0 && !encoding.has_names()) {
      if (encoding.requires_explicit_order() && !is_order_explicit && column_names.size() > 1)
        throw_implicit_order();
      return all_indices;
    }
    if (count == 0) {
      throw Error(ErrorCode::undefined_column,
                  concat("model column ", format_quoted(column.name), " does not exist in the input"), {},
                  format_features_detail(encoding));
    }
    if (count > 1) {
      throw Error(ErrorCode::ambiguous_column,
                  concat("input has more than one column named ", format_quoted(column.name)),
                  "Rename one of the columns.");
    }
    selected.push_back(indices_by_name.find(column.name)->second);
  }
  return selected;
}

void set_array_lengths(const Encoding& encoding, FeatureTable& table) {
  const std::vector<ModelColumn> columns = get_model_columns(encoding);
  const bool by_name = encoding.has_names() && table.has_names();
  // When matching by position, a single array receives the features that the other columns do not cover.
  const size_t other_feature_count = table.feature_count() - 1;
  if (!by_name && (std::ranges::count(table.get_columns(), false, &Column::has_feature_count) != 1 ||
                   other_feature_count >= encoding.get_features().size()))
    return;
  for (size_t c = 0; c < table.get_columns().size(); ++c) {
    const size_t feature_count =
        by_name ? columns[c].feature_count : encoding.get_features().size() - other_feature_count;
    if (!table.get_columns()[c].has_feature_count) table.set_array_length(c, feature_count);
    if (by_name && table.get_columns()[c].feature_count != feature_count) {
      throw Error(ErrorCode::datatype_mismatch,
                  concat("column ", format_quoted(columns[c].name), " has ",
                         format_count(table.get_columns()[c].feature_count, "element"),
                         ", but the model was fitted on ", feature_count));
    }
  }
}

void validate_feature_count(const Encoding& encoding, const FeatureTable& table) {
  if (table.feature_count() != encoding.get_features().size()) {
    throw Error(ErrorCode::datatype_mismatch,
                concat("input has ", format_count(table.feature_count(), "feature"), ", but the model has ",
                       encoding.get_features().size()),
                {}, format_features_detail(encoding));
  }
}

bool validate_columns(const Encoding& encoding, const FeatureTable& table) {
  if (!std::ranges::all_of(table.get_columns(), &Column::has_feature_count)) return false;
  validate_sparse_columns(encoding, table.get_columns());
  validate_feature_count(encoding, table);
  for (const Column& column : table.get_columns()) {
    const Feature& feature = encoding.get_features()[column.first_feature_index];
    const bool was_text = feature.is_categorical() && feature.levels->is_text();
    const bool is_untyped_null =
        column.is_literal && table.row_count() > 0 && is_missing_value(table[0][column.first_feature_index]);
    if (column.is_text() != was_text && !is_untyped_null && feature.factor != 0) {
      throw Error(ErrorCode::datatype_mismatch,
                  concat("feature ", format_quoted(feature.name), " is ", was_text ? "numeric" : "text",
                         " in the input, but ", was_text ? "text" : "numeric", " in the model"),
                  "Cast the feature to the type that the model was fitted on.");
    }
    // A table that was read for a fit has the ranks of the enum's current labels.
    if (column.rules.ordinal_levels && feature.is_ordinal() &&
        !has_same_levels(*column.rules.ordinal_levels, *feature.ordinal_levels)) {
      throw Error(ErrorCode::datatype_mismatch,
                  concat("ordinal levels of feature ", format_quoted(feature.name),
                         " differ from those in the model"),
                  "Fit a new model.");
    }
    if (!is_unit_compatible(column.unit, feature.unit)) {
      throw Error(ErrorCode::datatype_mismatch,
                  concat("feature ", format_quoted(feature.name), " has type ",
                         get_enum_name(column.unit, kUnitNames), " in the input, but type ",
                         get_enum_name(feature.unit, kUnitNames), " in the model"),
                  "Cast the feature to the type that the model was fitted on.");
    }
  }
  return true;
}

}  // namespace pgc
