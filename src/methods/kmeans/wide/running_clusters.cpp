#include "methods/kmeans/wide/running_clusters.h"

namespace pgc::kmeans {

RunningClusters::RunningClusters(const QuantizedVectors& points, bool is_on_sphere, size_t cluster_count)
    : points_(&points),
      radius_(is_on_sphere ? points.get_scale_factor() : 0),
      padded_dims_(QuantizedVectors::get_padded_dims(points.dims())),
      means_(cluster_count * padded_dims_, 0.0F),
      sizes_(cluster_count, {}) {}

RunningClusters::LinearChange RunningClusters::linearize_change(size_t cluster, double weight) const {
  const ClusterSize& size = sizes_[cluster];
  const double slope = size.weight / (size.weight + weight);
  if (radius_ == 0 || size.weight == 0) return {static_cast<float>(slope), 0};
  const double norm = compute_mean_norm(size.weight, size.sum_of_squares);
  return {static_cast<float>(slope * radius_ / norm),
          static_cast<float>(-(radius_ - norm) * (radius_ - norm) * radius_ / norm)};
}

void RunningClusters::add_point(size_t cluster, WeightedRow point, double squared_distance) {
  ClusterSize& size = sizes_[cluster];
  size.sum_of_squares =
      std::max(0.0, size.sum_of_squares + compute_increase(size, point.weight, squared_distance));
  size.weight += point.weight;
  size.point_count = point.weight > 0 ? size.point_count + 1 : size.point_count - 1;
  const auto fraction = static_cast<float>(point.weight / size.weight);
  points_->blend_into(point.row, fraction, 1 - fraction, &means_[cluster * padded_dims_]);
}

double RunningClusters::try_transfer(WeightedRow point, size_t source, size_t target) {
  if (!can_remove(source, point.weight)) return 0;
  const auto [source_distance, target_distance] = compute_squared_distances(point.row, source, target);
  const double removal_gain = -compute_change(source, -point.weight, source_distance);
  const double gain = removal_gain - compute_change(target, point.weight, target_distance);
  // A smaller gain can be a rounding error.
  if (!(gain > 1e-5 * removal_gain && gain > 0)) return 0;
  add_point(source, {point.row, -point.weight}, source_distance);
  add_point(target, point, target_distance);
  return gain;
}

void RunningClusters::set_center(size_t cluster, const double* center, double weight) {
  // Far beyond every point, and low enough for a squared distance to be a finite float.
  constexpr float kMaxMagnitude = 0x1p50F;
  const std::span<float> mean(&means_[cluster * padded_dims_], padded_dims_);
  points_->to_row_coordinates(center, mean.data());
  for (float& value : mean) value = std::clamp(value, -kMaxMagnitude, kMaxMagnitude);
  sizes_[cluster] = {.weight = weight, .point_count = 1};
}

void RunningClusters::resize(size_t cluster_count) {
  means_.resize(cluster_count * padded_dims_);
  sizes_.resize(cluster_count);
}

void RunningClusters::copy_cluster(size_t target, const RunningClusters& other, size_t source) {
  std::copy_n(other.get_mean(source), padded_dims_, &means_[target * padded_dims_]);
  sizes_[target] = other.sizes_[source];
}

void RunningClusters::merge_cluster(size_t target, size_t source) {
  ClusterSize& size = sizes_[target];
  const ClusterSize& other = sizes_[source];
  if (other.point_count == 0) return;
  const auto fraction = static_cast<float>(other.weight / (size.weight + other.weight));
  float* mean = &means_[target * padded_dims_];
  double squared_distance = 0;
  for (size_t j = 0; j < padded_dims_; ++j) {
    const float difference = get_mean(source)[j] - mean[j];
    squared_distance += difference * difference;
    mean[j] += fraction * difference;
  }
  size.sum_of_squares += other.sum_of_squares + compute_increase(size, other.weight, squared_distance);
  size.weight += other.weight;
  size.point_count += other.point_count;
}

}  // namespace pgc::kmeans
