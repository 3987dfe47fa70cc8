// One pass over a table: the status of each row, and the range of each feature over the fitted rows.
#pragma once

#include <cstdint>

#include "preprocessing/preprocessing_options.h"
#include "table/feature_table.h"

namespace pgc {

enum class RowStatus : uint8_t {
  fitted,
  zero_weight,  // Labeled, but not fitted.
  skipped,
};

struct TableStatistics {
  // Throws at a missing value if `policy` is MissingPolicy::error.
  TableStatistics(const FeatureTable& table, MissingPolicy policy, Metric metric);

  Buffer<RowStatus> row_statuses;
  size_t fitted_count = 0;
  size_t skipped_count = 0;
  // Rows with a missing value, skipped or not.
  size_t incomplete_count = 0;
  // Complete rows that are skipped because has_zero_norm is true.
  size_t zero_norm_count = 0;
  // Indexed by feature. If a feature has no values, its minimum is +infinity and its maximum -infinity.
  Buffer<double> min_values;
  Buffer<double> max_values;
  // Indexed by column: the count of rows in which it is missing.
  Buffer<size_t> missing_counts;
};

// These three are defined for float and double.
// True for a row of zeros under cosine, and for a row of equal values under correlation.
template <class T>
bool has_zero_norm(const T* row, size_t feature_count, Metric metric);
template <class T>
bool is_complete(const T* row, size_t feature_count);
// Whether `row`, which has a missing value, gets no cluster.
template <class T>
bool is_incomplete_row_skipped(const T* row, size_t feature_count, MissingPolicy policy, Metric metric);
// For MissingPolicy::error: the message names the first column of `row` that has a missing value.
[[noreturn]] void throw_missing_value(const FeatureTable& table, size_t row);
[[noreturn]] void throw_missing_in_column(const FeatureTable& table, size_t column);

}  // namespace pgc
