// Row indices sorted by one feature, for range queries by binary search.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/buffer.h"

namespace pgc::report {

class SortedColumnIndex {
 public:
  // Row i has values[i * stride]. The values must outlive the index.
  SortedColumnIndex(const double* values, size_t row_count, size_t stride = 1);

  // The rows whose value is not NaN. Ties keep their order.
  std::span<const uint32_t> get_sorted_rows() const { return order_; }
  std::span<const uint32_t> find_range(double lower_bound, double upper_bound) const;
  // The number of values that are less than `value`, and the number that are at most `value`.
  IndexRange find_ranks(double value) const;
  // `rank` is an index into get_sorted_rows().
  double get_value(size_t rank) const { return values_[order_[rank] * stride_]; }

 private:
  const double* values_;
  size_t stride_;
  Buffer<uint32_t> order_;
};

}  // namespace pgc::report
