// The per-value work of drift detection.
#pragma once

#include <cstdint>
#include <span>

#include "table/feature_table.h"

namespace pgc {

// The parameters and running extremes of consecutive features.
struct BinnedFeatures {
  IndexRange features;
  // A column for each feature, padded with infinity.
  Matrix thresholds;
  Buffer<double> origins;
  Buffer<double> min_values;
  Buffer<double> max_values;
};

// Both outputs are row-major, with a row for each of `rows` and a column for each feature. A value's interval
// is 1 plus the number of thresholds below it, and its deviation is from the origin. Both are 0 if it is
// missing.
void bin_values(const FeatureTable& table, std::span<const uint32_t> rows, BinnedFeatures& binned,
                int64_t* intervals, double* deviations);

}  // namespace pgc
