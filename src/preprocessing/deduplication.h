// Deduplicates rows and orders them by a hash of their values. SQL rows are unordered, so this makes every
// result independent of the query plan. Equal rows become one weighted point.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "distance/input.h"
#include "preprocessing/table_statistics.h"

namespace pgc {

inline constexpr uint32_t kNoPoint = std::numeric_limits<uint32_t>::max();

struct UniqueRows {
  // In input units, with NaN for a missing value, in pseudorandom order. Compact if the table stores floats.
  Input points;
  // Empty unless `build_row_map` is true; kNoPoint for a row that is not fitted.
  Buffer<uint32_t> row_to_point;
};

// Returns the fitted rows of `table`, restricted to `features`.
UniqueRows deduplicate_rows(const FeatureTable& table, const TableStatistics& statistics,
                            std::span<const uint32_t> features, bool build_row_map);
// May move the values out of `table`; its columns stay valid.
UniqueRows deduplicate_rows(FeatureTable&& table, const TableStatistics& statistics,
                            std::span<const uint32_t> features, bool build_row_map);

}  // namespace pgc
