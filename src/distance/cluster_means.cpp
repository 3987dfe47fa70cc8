#include "distance/cluster_means.h"

#include <cmath>

#include "distance/euclidean.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// make_reader() returns a function from an index to its point, for use on one thread.
Matrix compute_means_by_label(const auto& make_reader, std::span<const double> weights,
                              const MetricSpace& space, std::span<const int32_t> labels, size_t cluster_count,
                              size_t column_count) {
  const size_t dims = space.numeric_dims;
  // The coordinate sums are followed by one total weight, or by one for each coordinate.
  const bool has_weight_per_dim = space.accepts_missing_values();
  const size_t stride = dims + (has_weight_per_dim ? dims : 1);
  const auto accumulate_point = [&](const double* point, size_t i, double* sums) {
    if (!has_weight_per_dim) return accumulate_weighted_point(point, weights[i], dims, sums);
    for (size_t j = 0; j < dims; ++j) {
      if (std::isnan(point[j])) continue;
      sums[j] += weights[i] * point[j];
      sums[dims + j] += weights[i];
    }
  };
  Matrix means(cluster_count, column_count);
  if (dims == 0) return means;
  const Buffer<double> sums =
      parallel_sums(labels.size(), 16 + dims, cluster_count * stride, [&](IndexRange block, double* partial) {
        auto read_point = make_reader();
        for (size_t i = block.begin; i < block.end; ++i) {
          if (labels[i] >= 0) accumulate_point(read_point(i), i, partial + labels[i] * stride);
        }
      });
  parallel_for(cluster_count, 8 * stride, [&](size_t c) {
    for (size_t j = 0; j < dims; ++j)
      means[c][j] = sums[c * stride + j] / sums[c * stride + dims + (has_weight_per_dim ? j : 0)];
  });
  return means;
}

}  // namespace

Matrix compute_cluster_means(const Matrix& coords, std::span<const double> weights, const MetricSpace& space,
                             std::span<const int32_t> labels, size_t cluster_count, size_t column_count) {
  return compute_means_by_label([&] { return [&](size_t i) { return coords[i]; }; }, weights, space, labels,
                                cluster_count, column_count);
}

Matrix compute_cluster_means(InputView points, std::span<const int32_t> labels, size_t cluster_count,
                             size_t column_count) {
  return compute_means_by_label(
      [&] { return [reader = PointReader(points)](size_t i) mutable { return reader.read_point(i); }; },
      points.weights, points.space, labels, cluster_count, column_count);
}

}  // namespace pgc
