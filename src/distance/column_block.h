// Column-major blocks of points, the input of MetricSpace::compute_reduced_distances.
#pragma once

#include <array>

#include "distance/metric_space.h"

namespace pgc {

// Copies get_point(i) to column-major storage for each i below `padded_count`, a result of
// get_padded_count().
template <class GetPoint>
void transpose_points(const GetPoint& get_point, size_t padded_count, size_t dims, double* columns,
                      size_t stride) {
  // Writes one complete cache line at a time.
  std::array<const double*, MetricSpace::get_padded_count(1)> points;
  for (size_t first = 0; first < padded_count; first += points.size()) {
    for (size_t i = 0; i < points.size(); ++i) points[i] = get_point(first + i);
    for (size_t j = 0; j < dims; ++j) {
      for (size_t i = 0; i < points.size(); ++i) columns[j * stride + first + i] = points[i][j];
    }
  }
}

// At most kMaxPoints points, so that the block stays in the cache while distances from many points are
// computed.
struct ColumnBlock {
  static constexpr size_t kMaxPoints = 128;

  // Calls consume(i, reduced_distances) for each i of `range` in order, with the reduced distances from
  // get_point(i); `consume` may overwrite them. `row_cost` is the estimated cycle count of one call and its
  // distances.
  template <class GetPoint, class Consumer>
  void for_each_row(const MetricSpace& space, IndexRange range, size_t row_cost, const GetPoint& get_point,
                    const Consumer& consume) const {
    constexpr size_t kMaxBatchSize = 4;
    std::array<const double*, kMaxBatchSize> points;
    alignas(64) std::array<double, kMaxBatchSize * kMaxPoints> rows;
    InterruptPoller poller;
    const size_t batch_size = row_cost < kCostPerInterruptCheck ? kMaxBatchSize : 1;
    for (size_t first = range.begin; first < range.end; first += batch_size) {
      const size_t size = std::min(batch_size, range.end - first);
      for (size_t i = 0; i < size; ++i) points[i] = get_point(first + i);
      space.compute_reduced_distances({points.data(), size}, columns, stride,
                                      MetricSpace::get_padded_count(point_count), rows.data(), kMaxPoints);
      for (size_t i = 0; i < size; ++i) consume(first + i, &rows[i * kMaxPoints]);
      poller.add_cost(size * row_cost);
    }
  }

  const double* columns;
  size_t stride;
  size_t point_count;
};

}  // namespace pgc
