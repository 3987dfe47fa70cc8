// Detects placeholders for missing values, such as 999, -1 and 9999-12-31.
#pragma once

#include "preprocessing/preprocessing_options.h"
#include "table/feature_table.h"

namespace pgc {

// In fewer rows, no value is taken for a placeholder.
inline constexpr size_t kMinSentinelRowCount = 12;

struct SentinelValues {
  // The elements of a JSON array for `missing_values`, in ascending order.
  std::vector<std::string> values = {};
  // The number of rows that have one of them, and the range of the other values.
  size_t row_count = 0;
  ValueRange other_range;
};

// The conventional placeholders that occur more than once in a feature, far from its other values. `range` is
// the range of the feature; unless one of its ends is such a placeholder, no row is read.
SentinelValues find_sentinel_values(const FeatureTable& table, size_t feature_index, Unit unit,
                                    ValueRange range);

}  // namespace pgc
