#include "report/sorted_column_index.h"

#include <cmath>

#include "runtime/sort.h"

namespace pgc::report {

SortedColumnIndex::SortedColumnIndex(const double* values, size_t row_count, size_t stride)
    : values_(values), stride_(stride), order_(argsort(values, row_count, stride)) {
  size_t kept_count = 0;
  for_each_index({0, row_count}, 32, [&](size_t i) {
    if (!std::isnan(values[order_[i] * stride])) order_[kept_count++] = order_[i];
  });
  order_.resize(kept_count);
}

std::span<const uint32_t> SortedColumnIndex::find_range(double lower_bound, double upper_bound) const {
  const size_t begin = find_ranks(lower_bound).end;
  return get_sorted_rows().subspan(begin, std::max(begin, find_ranks(upper_bound).end) - begin);
}

IndexRange SortedColumnIndex::find_ranks(double value) const {
  const auto equal_rows =
      std::ranges::equal_range(order_, value, {}, [&](uint32_t row) { return values_[row * stride_]; });
  return {static_cast<size_t>(equal_rows.begin() - order_.begin()),
          static_cast<size_t>(equal_rows.end() - order_.begin())};
}

}  // namespace pgc::report
