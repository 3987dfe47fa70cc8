#include "pg/refresh/data_loss_guard.h"

#include "preprocessing/table_statistics.h"

namespace pgc::pg {

void DataLossGuard::add_rows(const FeatureTable& rows, const PreprocessingOptions& preprocessing) {
  const TableStatistics statistics(rows, MissingPolicy::skip, preprocessing.metric);
  row_count_ += rows.row_count();
  usable_count_ += rows.row_count() -
                   (preprocessing.missing == MissingPolicy::skip ? statistics.skipped_count
                    : compares_shared_features(preprocessing.missing, preprocessing.metric)
                        ? TableStatistics(rows, preprocessing.missing, preprocessing.metric).skipped_count
                        : statistics.zero_norm_count);
  has_weight_ |= !rows.has_weights();
  for_each_index({0, has_weight_ ? 0 : rows.row_count()}, 2,
                 [&](size_t row) { has_weight_ |= rows.get_weight(row) > 0; });
  if (missing_counts_.empty()) missing_counts_.assign(statistics.missing_counts.size(), 0);
  for (size_t c = 0; c < missing_counts_.size(); ++c) missing_counts_[c] += statistics.missing_counts[c];
  for (size_t c = 0; c < missing_counts_.size(); ++c) {
    const Column& column = rows.get_columns()[c];
    for_each_index({0, column.rules.has_missing_level ? rows.row_count() : 0}, 8, [&](size_t row) {
      missing_counts_[c] += rows[row][column.first_feature_index] == kMissingCode ? 1 : 0;
    });
  }
  const auto max_missing = std::ranges::max_element(missing_counts_);
  max_missing_count_ = *max_missing;
  max_missing_column_name_ = describe_column(rows, max_missing - missing_counts_.begin());
}

void DataLossGuard::add_items(size_t count) {
  row_count_ += count;
  usable_count_ += count;
  has_weight_ = true;
}

UsableRowCounts DataLossGuard::get_counts() const {
  return {has_weight_ ? usable_count_ : 0, row_count_ - max_missing_count_};
}

std::optional<Message> DataLossGuard::find_violation(const std::optional<UsableRowCounts>& previous,
                                                     double max_loss) const {
  const UsableRowCounts current = get_counts();
  const UsableRowCounts baseline = previous.value_or(UsableRowCounts{.usable_count = 1});
  const auto has_excessive_loss = [&](size_t UsableRowCounts::* field) {
    return static_cast<double>(current.*field) < (1 - max_loss) * static_cast<double>(baseline.*field);
  };
  const std::string hint = "Check the source data. If the loss is intended, pass max_loss => 1.";
  if (has_excessive_loss(&UsableRowCounts::usable_count)) {
    const bool is_caused_by_nulls = 2 * max_missing_count_ + current.usable_count > baseline.usable_count;
    return Message{concat("source has ", format_count(current.usable_count, "usable row"),
                          previous ? concat(", but the previous run had ", baseline.usable_count) : ""),
                   hint,
                   is_caused_by_nulls
                       ? concat("Column ", max_missing_column_name_, " has missing values in ",
                                max_missing_count_, " of ", format_count(row_count_, "row"), ".")
                       : ""};
  }
  if (!has_excessive_loss(&UsableRowCounts::min_non_null_count)) return std::nullopt;
  return Message{concat("column ", max_missing_column_name_, " has ",
                        format_count(current.min_non_null_count, "non-missing value"),
                        ", but every feature of the previous run had at least ", baseline.min_non_null_count),
                 hint, ""};
}

}  // namespace pgc::pg
