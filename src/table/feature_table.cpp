#include "table/feature_table.h"

#include <cmath>
#include <limits>

#include "runtime/error.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/widening.h"
#include "table/partial_labels.h"
#include "table/sparse_rows.h"
#include "table/text_folding.h"

namespace pgc {
namespace {

constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

}  // namespace

FeatureTable::FeatureTable(std::vector<Column> columns, bool has_names, bool has_weights)
    : columns_(std::move(columns)),
      columns_memory_(sizeof(FeatureTable) + columns_.size() * (sizeof(Column) + 32)),
      has_names_(has_names),
      has_weights_(has_weights) {
  values_ = Matrix(0, assign_feature_indices());
}

size_t FeatureTable::assign_feature_indices() {
  size_t total_feature_count = 0;
  for (Column& column : columns_) {
    column.first_feature_index = total_feature_count;
    total_feature_count += column.feature_count;
  }
  if (total_feature_count > limits::kMaxFeatures) {
    throw Error(
        ErrorCode::limit_exceeded,
        concat("input has ", total_feature_count, " features, but the maximum is ", limits::kMaxFeatures),
        "Cluster on fewer columns or shorter arrays.");
  }
  return total_feature_count;
}

void FeatureTable::throw_wrong_storage() {
  throw Error(ErrorCode::internal, "unexpected access to float32 features");
}

void FeatureTable::convert_to_float64() {
  if (std::exchange(is_float32_, false)) values_ = widen_rows(extract_values<float>());
}

void FeatureTable::add_weight(double weight) {
  if (!(weight >= 0 && weight <= limits::kMaxWeight)) {
    throw Error(ErrorCode::invalid_parameter,
                concat("row weight must be a number from 0 to ", limits::kMaxWeight, ", not ", weight),
                "Use weight 0 to label a row without affecting the fit.");
  }
  weights_.push_back(weight);
}

void FeatureTable::check_growth() {
  if (row_count() >= limits::kMaxRows) {
    throw Error(ErrorCode::limit_exceeded, concat("cannot cluster more than ", limits::kMaxRows, " rows"),
                "Fit on a sample, and label the remaining rows with cluster.predict.");
  }
  // Peak memory use occurs after reading, so fail as soon as deduplication would exceed the budget.
  // Floats are deduplicated in place.
  const size_t row_bytes = feature_count() * (is_float32_ ? sizeof(float) : sizeof(double));
  const size_t allocated_bytes = row_count() * row_bytes;
  const auto estimate_growth = [&](size_t total_row_count) {
    return (is_float32_ ? total_row_count * row_bytes + estimate_deduplication_bytes(total_row_count, 0)
                        : estimate_deduplication_bytes(total_row_count, feature_count())) -
           allocated_bytes;
  };
  if (expected_row_count_ == 0 || budget::can_reserve(estimate_growth(row_count()))) return;
  const size_t estimated_row_count =
      std::max(row_count(), static_cast<size_t>(std::min<double>(expected_row_count_, limits::kMaxRows)));
  budget::require_available(
      estimate_growth(estimated_row_count),
      concat("The requirement is for an estimated ", format_count(estimated_row_count, "row"), " of ",
             format_count(feature_count(), "feature"), "."));
}

void FeatureTable::merge_equal_texts() {
  if (std::exchange(merged_row_count_, row_count()) == row_count()) return;
  for (const Column& column : columns_) {
    const StringDictionary* dictionary = column.dictionary.get();
    if (dictionary == nullptr || dictionary->category_count() == dictionary->get_texts().size()) continue;
    for_each_index({0, row_count()}, 32, [&](size_t row) {
      double& code = values_[row][column.first_feature_index];
      code = dictionary->get_representative(code);
    });
  }
}

void FeatureTable::record_unseen_text(size_t column, std::string_view text) {
  std::optional<std::string>& min_text = columns_[column].min_unseen_text;
  std::string truncated = truncate_text(text);
  if (!min_text || truncated < *min_text) min_text = std::move(truncated);
}

void FeatureTable::set_text(size_t column, std::string_view text) {
  const ColumnRules& rules = columns_[column].rules;
  if (const CategoryLevels* levels = rules.ordinal_levels.get()) {
    const double level = levels->find_level(hash_category(text, levels->folds_text()));
    return level == CategoryLevels::kUnseen && is_blank(text) ? set_missing(column)
                                                              : set_rank(column, level, text);
  }
  if (rules.is_blank_missing && is_blank(text)) return set_missing(column);
  StringDictionary* dictionary = columns_[column].dictionary.get();
  *get_cells(column, 1) =
      dictionary != nullptr ? dictionary->add(text) : hash_category(text, rules.folds_text);
}

void FeatureTable::set_number(size_t column, double value) {
  const CategoryLevels* levels = columns_[column].rules.ordinal_levels.get();
  if (!std::isfinite(value)) return set_missing(column);
  if (levels == nullptr) {
    *get_cells(column, 1) = value;
    return;
  }
  double level = levels->find_level(value);
  // A float4 such as 0.1 differs from the level with the same digits.
  for (size_t i = 0;
       level < 0 && columns_[column].significand_bits == kFloat4SignificandBits && i < levels->size(); ++i) {
    if (static_cast<float>(levels->get_code(i)) == value) level = static_cast<double>(i);
  }
  set_rank(column, level, level < 0 ? concat(value) : std::string());
}

void FeatureTable::set_rank(size_t column, double level, std::string_view label) {
  if (level == CategoryLevels::kUnseen) {
    throw Error(ErrorCode::out_of_range,
                concat("value '", truncate_text(label), "' of ", describe_column(*this, column),
                       " is not one of its ordinal levels"),
                "Fit with the value in the \"levels\" of \"feature_types\", or replace it with NULL.");
  }
  *get_cells(column, 1) = level + 1;
}

void FeatureTable::set_missing(size_t column) {
  if (is_float32_) {
    std::ranges::fill(float32_values_.get_row(row_count() - 1), kMissing);
    return;
  }
  std::fill_n(get_last_row() + columns_[column].first_feature_index, columns_[column].feature_count,
              columns_[column].rules.has_missing_level ? kMissingCode : kMissing);
}

void FeatureTable::set_array_length(size_t column, size_t length) {
  Column& array_column = columns_[column];
  const std::string description =
      has_names_ ? concat("column ", format_quoted(array_column.name)) : "feature argument";
  if (array_column.has_feature_count) {
    throw Error(ErrorCode::data_exception,
                concat(description, " has an array of ", format_count(length, "element"), ", expected ",
                       array_column.feature_count),
                "Use the same number of features in every row.");
  }
  if (length == 0)
    throw Error(ErrorCode::data_exception, concat(description, " has an empty array"),
                "Use NULL for a missing value.");

  array_column.feature_count = length;
  array_column.has_feature_count = true;
  if (allows_float32_ && columns_.size() == 1 && length > kMaxNarrowArrayLength &&
      array_column.significand_bits <= kFloat4SignificandBits) {
    // The array is NULL in the earlier rows.
    float32_values_ = Float32Matrix(row_count(), assign_feature_indices(), kMissing);
    values_ = Matrix(0, length);
    is_float32_ = true;
    return;
  }
  const size_t leading_count = array_column.first_feature_index;
  const size_t trailing_count = values_.column_count() - leading_count - 1;
  Matrix expanded(row_count(), assign_feature_indices());
  for_each_index({0, row_count()}, expanded.column_count(), [&](size_t row) {
    std::copy_n(values_[row], leading_count, expanded[row]);
    std::fill_n(expanded[row] + leading_count, length, kMissing);
    std::copy_n(values_[row] + leading_count + 1, trailing_count, expanded[row] + leading_count + length);
  });
  values_ = std::move(expanded);
}

void FeatureTable::set_srid(size_t column, int32_t srid) {
  int32_t& column_srid = columns_[column].srid;
  if (column_srid == kUnreadSrid) column_srid = srid;
  if (column_srid == srid) return;
  throw Error(ErrorCode::data_exception,
              concat("mixed SRIDs ", std::min(column_srid, srid), " and ", std::max(column_srid, srid),
                     " in ", describe_column(*this, column)),
              "Convert the values to one SRID with ST_Transform, or correct them with ST_SetSRID.");
}

void FeatureTable::shrink_to_fit() {
  // Shrinking a small table would copy it for a negligible saving.
  if (row_count() * feature_count() < size_t{1} << 20) return;
  values_.shrink_to_fit();
  float32_values_.shrink_to_fit();
}

void FeatureTable::clear() {
  values_.resize_rows(0);
  float32_values_.resize_rows(0);
  weights_.clear();
  merged_row_count_ = 0;
  for (Column& column : columns_) {
    if (column.dictionary)
      column.dictionary = std::make_shared<StringDictionary>(column.dictionary->make_empty_copy());
    if (column.sparse_rows) column.sparse_rows = std::make_shared<SparseRows>();
  }
}

void FeatureTable::release_memory() {
  extract_values<double>();
  extract_values<float>();
  weights_ = {};
}

FeatureTable FeatureTable::select_rows(std::span<const uint32_t> row_indices) const {
  FeatureTable selection(columns_, has_names_, has_weights_);
  selection.selection_ = selection_;
  if (partial_labels_)
    selection.partial_labels_ =
        std::make_shared<const PartialLabels>(partial_labels_->select_rows(row_indices));
  selection.is_float32_ = is_float32_;
  selection.values_.resize_rows(is_float32_ ? 0 : row_indices.size());
  selection.float32_values_ = Float32Matrix(is_float32_ ? row_indices.size() : 0, feature_count());
  selection.weights_.resize(has_weights_ ? row_indices.size() : 0);
  parallel_for(row_indices.size(), 16 + feature_count(), [&](size_t i) {
    is_float32_ ? selection.float32_values_.set_row(i, float32_values_[row_indices[i]])
                : selection.values_.set_row(i, values_[row_indices[i]]);
    if (has_weights_) selection.weights_[i] = weights_[row_indices[i]];
  });
  return selection;
}

FeatureTable FeatureTable::extract_group(std::span<const uint32_t> row_indices) const {
  FeatureTable group = select_rows(row_indices);
  for (Column& column : group.columns_) {
    const std::shared_ptr<const StringDictionary> all_spellings = column.dictionary;
    if (!all_spellings || all_spellings->category_count() == all_spellings->get_texts().size()) continue;
    // The original hasher calls PostgreSQL, and this may be a worker thread. A code has 52 bits.
    column.dictionary = std::make_shared<StringDictionary>(
        [all_spellings](std::string_view text) {
          const double code = hash_category(text, all_spellings->folds_text());
          return static_cast<uint64_t>(all_spellings->get_representative(code)) << 12;
        },
        all_spellings->folds_text());
    for_each_index({0, group.row_count()}, 128, [&](size_t row) {
      const double code = group.values_[row][column.first_feature_index];
      if (!is_missing_value(code)) column.dictionary->add(all_spellings->get_text(code));
    });
  }
  group.merge_equal_texts();
  return group;
}

std::string FeatureTable::get_feature_name(size_t column, size_t element) const {
  const Column& definition = columns_[column];
  if (!has_names_) return concat("f", definition.first_feature_index + element + 1);
  if (definition.kind == ColumnKind::scalar || definition.is_text()) return definition.name;
  // As SQL subscripts them: points from 0, arrays from 1.
  return concat(definition.name, "[", element + (definition.kind == ColumnKind::point ? 0 : 1), "]");
}

std::string describe_column(const FeatureTable& table, size_t column) {
  if (table.has_names()) return format_quoted(table.get_columns()[column].name);
  const bool is_single_array = table.get_columns().size() == 1 &&
                               table.get_columns()[0].kind != ColumnKind::scalar &&
                               !table.get_columns()[0].is_text();
  return is_single_array ? "the features" : concat("feature ", column + 1);
}

}  // namespace pgc
