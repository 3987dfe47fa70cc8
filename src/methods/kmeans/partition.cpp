#include "methods/kmeans/partition.h"

#include "methods/kmeans/brute_force_partition.h"
#include "methods/kmeans/hamerly_partition.h"
#include "preprocessing/metric_transform.h"
#include "preprocessing/table_statistics.h"

namespace pgc::kmeans {
namespace {

// Each chunk has its own ClusterSums, which must stay small relative to the chunk's points.
size_t get_max_chunk_count(size_t point_count, size_t dims, size_t center_value_count) {
  return std::clamp<size_t>(point_count * dims / (16 * center_value_count), 1, 16);
}

}  // namespace

bool has_means_as_centers(const MetricSpace& space) {
  return space.get_norm() == Norm::euclidean && !space.is_on_sphere();
}

bool is_numeric_euclidean(const MetricSpace& space) {
  return has_means_as_centers(space) && space.categories.empty();
}

std::unique_ptr<AssignmentBackend> create_backend(const Points& points) {
  return points.space.get_norm() == Norm::euclidean ? create_hamerly_backend(points)
                                                    : create_brute_force_backend(points);
}

size_t estimate_partition_bytes(size_t point_count, size_t cluster_count, const MetricSpace& space) {
  const size_t center_value_count = cluster_count * get_one_hot_dims(space);
  const size_t copy_count = get_max_chunk_count(point_count, space.dims(), center_value_count) + 5;
  return point_count * (space.dims() + 4) * sizeof(float) + copy_count * center_value_count * sizeof(double);
}

double ClusterSums::compute_gain(const Matrix& old_centers, const Matrix& new_centers) const {
  const size_t dims = new_centers.column_count();
  double gain = 0;
  for_each_index({0, std::min(new_centers.row_count(), old_centers.row_count())}, 4 * dims, [&](size_t c) {
    for (size_t j = 0; j < dims; ++j) {
      gain += (old_centers[c][j] - new_centers[c][j]) *
              (get_weight(c) * (old_centers[c][j] + new_centers[c][j]) - 2 * get_sum(c)[j]);
    }
  });
  return gain;
}

void ClusterSums::move_to_means(Matrix& centers, const MetricSpace& space) const {
  for_each_index({0, centers.row_count()}, 4 * get_dimension_count(), [&](size_t c) {
    // A zero sum cannot be normalized.
    if (get_point_count(c) == 0 ||
        (space.is_on_sphere() && has_zero_norm(get_sum(c), get_dimension_count(), Metric::cosine)))
      return;
    compute_mean(c, centers[c]);
    if (space.is_on_sphere()) normalize_vector(centers[c], get_dimension_count());
  });
}

Partition::Partition(const Points& points, const Matrix& centers, size_t cost_per_point)
    : points_(points),
      chunks_(points.size(), cost_per_point,
              get_max_chunk_count(points.size(), points.dims(), centers.get_values().size()), kTileSize),
      centers_(centers),
      labels_(round_up_to_tiles(points.size()), kUnassigned),
      chunk_sums_(chunks_.size(), ClusterSums(centers.row_count(), centers.column_count())),
      sums_(centers.row_count(), centers.column_count()) {
  std::fill(labels_.begin() + points.size(), labels_.end(), 0);
}

Matrix Partition::compute_optimal_centers() const {
  Matrix centers = centers_;
  sums_.move_to_means(centers, points_.space);
  return centers;
}

void Partition::merge_sums() {
  sums_.resize(centers_.row_count());
  parallel_for(sums_.get_cluster_count(), chunk_sums_.size() * sums_.get_dimension_count(), [&](size_t c) {
    sums_.clear_cluster(c);
    for (const ClusterSums& partial_sums : chunk_sums_) sums_.merge_cluster(c, partial_sums);
  });
}

Buffer<int32_t> Partition::release_labels() {
  labels_.resize(points_.size());
  return std::move(labels_);
}

}  // namespace pgc::kmeans
