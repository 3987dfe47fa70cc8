// A reference to points that are stored as a matrix, as compact points or as separate arrays.
#pragma once

#include <functional>

#include "distance/input.h"

namespace pgc::ivf {

struct PointSource {
  static PointSource from_matrix(const Matrix& coords) {
    return {coords.row_count(), [&coords](size_t i, double* /*buffer*/) { return coords[i]; }};
  }
  static PointSource from_pointers(std::span<const double* const> points) {
    return {points.size(), [points](size_t i, double* /*buffer*/) { return points[i]; }};
  }
  // `points` is dense or compact.
  static PointSource from_input(InputView points) {
    if (!points.is_compact()) return from_matrix(points.get_dense().coords);
    return {points.size(), [&compact = points.get_compact()](size_t i, double* buffer) -> const double* {
              compact.decode_point(i, buffer);
              return buffer;
            }};
  }

  // `source` must outlive the result.
  static PointSource from_subset(const PointSource& source, std::span<const uint32_t> indices) {
    return {indices.size(),
            [&source, indices](size_t i, double* buffer) { return source.read_point(indices[i], buffer); }};
  }
  // `source` must outlive the result.
  static PointSource from_range(const PointSource& source, IndexRange range) {
    return {range.size(), [&source, range](size_t i, double* buffer) {
              return source.read_point(range.begin + i, buffer);
            }};
  }
  PointSource get_prefix(size_t max_count) const { return {std::min(count, max_count), read_point}; }

  // `buffer` has two rows of space.dims() values.
  double compute_reduced_distance(const MetricSpace& space, size_t a, size_t b, Matrix& buffer) const {
    return space.compute_reduced_distance(read_point(a, buffer[0]), read_point(b, buffer[1]));
  }

  size_t count;
  // The result may be `buffer`, which has room for a point. Thread-safe.
  std::function<const double*(size_t index, double* buffer)> read_point;
};

}  // namespace pgc::ivf
