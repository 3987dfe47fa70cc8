#include "methods/kmeans/constrained/priced_partition.h"

#include "preprocessing/metric_transform.h"

namespace pgc::kmeans {

PricedPartition::PricedPartition(const Points& points, const PricedCenters& start, const SizeBounds& bounds)
    : Partition(points, start.centers, 8 + points.dims()),
      prices_(start.prices),
      bounds_(start.prices.size(), bounds) {
  assign_points();
}

size_t PricedPartition::assign_points() {
  index_.assign(centers_, points_.space);
  Buffer<int32_t> labels(points_.size());
  fractions_ = solve_transport(points_, centers_, bounds_, prices_, labels);
  std::atomic<size_t> reassigned_count{0};
  run_parallel_tasks(chunks_.size(), [&](size_t chunk) {
    size_t chunk_reassigned_count = 0;
    for_each_index(chunks_[chunk], 8 + points_.dims(), [&](size_t i) {
      if (labels[i] == labels_[i]) return;
      if (labels_[i] != kUnassigned)
        chunk_sums_[chunk].remove_point(labels_[i], points_[i], points_.weights[i], points_.space);
      labels_[i] = labels[i];
      chunk_sums_[chunk].add_point(labels_[i], points_[i], points_.weights[i], points_.space);
      ++chunk_reassigned_count;
    });
    reassigned_count += chunk_reassigned_count;
  });
  merge_sums();
  return reassigned_count;
}

void PricedPartition::recompute_sums() {
  run_parallel_tasks(chunks_.size(), [&](size_t chunk) {
    ClusterSums& sums = chunk_sums_[chunk] = ClusterSums(centers_.row_count(), centers_.column_count());
    for_each_index(chunks_[chunk], 8 + points_.dims(), [&](size_t i) {
      sums.add_point(labels_[i], points_[i], points_.weights[i], points_.space);
    });
  });
  merge_sums();
}

ClusterSums PricedPartition::compute_fractional_sums() const {
  ClusterSums sums = sums_;
  for (const auto& [i, cluster, weight] : fractions_) {
    if (cluster == labels_[i]) continue;
    sums.add_point(cluster, points_[i], weight, points_.space);
    sums.add_point(labels_[i], points_[i], -weight, points_.space);
  }
  return sums;
}

Matrix PricedPartition::compute_optimal_centers() const {
  Matrix centers = centers_;
  compute_fractional_sums().move_to_means(centers, points_.space);
  return centers;
}

IterationDelta PricedPartition::move_centers(const Matrix& centers) {
  const Matrix old_centers = std::exchange(centers_, centers);
  for_each_index({0, points_.space.is_on_sphere() ? centers_.row_count() : 0}, 8 * points_.dims(),
                 [&](size_t c) { normalize_vector(centers_[c], points_.dims()); });
  const double gain = compute_fractional_sums().compute_gain(old_centers, centers_);
  const size_t reassigned_count = assign_points();
  return {reassigned_count + fractions_.size(), gain};
}

double PricedPartition::compute_objective() {
  double objective = parallel_sum(points_.size(), 16 + points_.dims(),
                                  [&](size_t i) { return points_.weights[i] * compute_cost(i); });
  for (const auto& [i, cluster, weight] : fractions_)
    objective += weight * (index_.compute_cost(points_[i], cluster, centers_) - compute_cost(i));
  return objective;
}

void PricedPartition::get_approximate_costs(IndexRange range, float* out) const {
  for (size_t i = range.begin; i < range.end; ++i)
    *out++ = static_cast<float>(std::min(compute_cost(i), 0x1p100));
}

}  // namespace pgc::kmeans
