#include "methods/cluster_centers.h"

#include <cmath>

#include "distance/cluster_means.h"
#include "preprocessing/metric_transform.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// Processes the points in level order, so that memory is not proportional to cluster count times level count.
void compute_modes(const Matrix& coords, std::span<const double> weights, std::span<const int32_t> labels,
                   size_t dim, Matrix& centers) {
  check_for_interrupts();
  Buffer<uint64_t> sort_entries(labels.size());
  parallel_for(labels.size(), 8, [&](size_t i) {
    const double level = coords[i][dim];
    sort_entries[i] = std::isnan(level) ? UINT64_MAX : pack_sort_key(static_cast<uint32_t>(level), i);
  });
  sort_keys(sort_entries);
  sort_entries.resize(std::ranges::lower_bound(sort_entries, UINT64_MAX) - sort_entries.begin());
  parallel_for(centers.row_count(), 8, [&](size_t c) { centers[c][dim] = std::nan(""); });
  struct ModeAccumulator {
    uint32_t level = 0;
    double weight = 0;
    double max_weight = 0;
  };
  Buffer<ModeAccumulator> accumulators(centers.row_count(), {});
  for_each_index({0, sort_entries.size()}, 64, [&](size_t entry_index) {
    const uint32_t level = get_sort_value(sort_entries[entry_index]);
    const uint32_t i = get_sort_index(sort_entries[entry_index]);
    ModeAccumulator& accumulator = accumulators[labels[i]];
    accumulator.weight =
        (std::exchange(accumulator.level, level) == level ? accumulator.weight : 0) + weights[i];
    if (accumulator.weight <= accumulator.max_weight) return;
    accumulator.max_weight = accumulator.weight;
    centers[labels[i]][dim] = level;
  });
}

void normalize_centers(const MetricSpace& space, Matrix& centers) {
  parallel_for(space.is_on_sphere() ? centers.row_count() : 0, 8 * space.numeric_dims,
               [&](size_t c) { normalize_vector(centers[c], space.numeric_dims); });
}

}  // namespace

Matrix compute_cluster_centers(const Matrix& coords, std::span<const double> weights,
                               const MetricSpace& space, std::span<const int32_t> labels,
                               size_t cluster_count) {
  Matrix centers = compute_cluster_means(coords, weights, space, labels, cluster_count, space.dims());
  normalize_centers(space, centers);
  for (size_t dim = space.numeric_dims; dim < space.dims(); ++dim)
    compute_modes(coords, weights, labels, dim, centers);
  return centers;
}

Matrix compute_cluster_centers(InputView points, std::span<const int32_t> labels, size_t cluster_count) {
  if (!points.is_compact())
    return compute_cluster_centers(points.get_dense().coords, points.weights, points.space, labels,
                                   cluster_count);
  // Compact points have no categories.
  Matrix centers = compute_cluster_means(points, labels, cluster_count, points.dims());
  normalize_centers(points.space, centers);
  return centers;
}

}  // namespace pgc
