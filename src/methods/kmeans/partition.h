// An assignment of points to centers. Lloyd's algorithm, k-means++ and breathing k-means use only these two
// interfaces. hamerly_partition.h implements them for the Euclidean norm, and brute_force_partition.h for the
// Manhattan norm.
#pragma once

#include <memory>
#include <vector>

#include "methods/kmeans/cluster_sums.h"
#include "neighbors/float_points.h"
#include "runtime/parallel.h"

namespace pgc::kmeans {

class Partition;

// Points and their acceleration structures. An approximate cost is a float in units that the implementation
// defines.
class AssignmentBackend {
 public:
  explicit AssignmentBackend(const Points& points) : points_(points) {}
  AssignmentBackend(const AssignmentBackend&) = delete;
  AssignmentBackend& operator=(const AssignmentBackend&) = delete;
  virtual ~AssignmentBackend() = default;

  const Points& get_points() const { return points_; }
  virtual std::unique_ptr<Partition> create_partition(const Matrix& centers) const = 0;
  // Like FloatPoints::evaluate_candidates, with approximate costs.
  virtual void evaluate_candidates(size_t first_point, const uint32_t* candidates, const float* costs,
                                   const float* weights, float* out, size_t stride, double* totals) const = 0;

 private:
  const Points& points_;
};

std::unique_ptr<AssignmentBackend> create_backend(const Points& points);
// Whether the optimal center is the unnormalized mean.
bool has_means_as_centers(const MetricSpace& space);
// Whether has_means_as_centers() holds and `space` has no categories.
bool is_numeric_euclidean(const MetricSpace& space);
// Memory for one AssignmentBackend and one Partition.
size_t estimate_partition_bytes(size_t point_count, size_t cluster_count, const MetricSpace& space);

struct IterationDelta {
  size_t reassigned_count = 0;
  // Upper bound on the objective decrease from the center update.
  double gain = 0;
};

// Invariant: every point is assigned to its nearest center, exactly as CenterIndex finds it. The exception is
// constrained/priced_partition.h.
class Partition {
 public:
  Partition& operator=(const Partition&) = delete;
  virtual ~Partition() = default;
  virtual std::unique_ptr<Partition> clone() const = 0;

  const Points& get_points() const { return points_; }
  const Matrix& get_centers() const { return centers_; }
  const ClusterSums& get_sums() const { return sums_; }
  int32_t get_label(size_t point_index) const { return labels_[point_index]; }
  double compute_cost(size_t point_index) const {
    return index_.compute_cost(points_[point_index], labels_[point_index], centers_);
  }

  // The optimal center of each cluster. An empty cluster keeps its current center.
  virtual Matrix compute_optimal_centers() const;
  // `centers` correspond to the current centers by index; their count may differ.
  virtual IterationDelta move_centers(const Matrix& centers) = 0;
  // Removes the rounding errors that incremental updates accumulated in the sums.
  virtual void recompute_sums() {}
  // The objective: the weighted sum of the costs.
  virtual double compute_objective() = 0;
  // Valid only immediately after compute_objective().
  virtual void get_approximate_costs(IndexRange range, float* out) const = 0;

  Buffer<int32_t> release_labels();

 protected:
  Partition(const Points& points, const Matrix& centers, size_t cost_per_point);
  Partition(const Partition&) = default;
  void merge_sums();

  static constexpr int32_t kUnassigned = -1;

  const Points& points_;
  ChunkPartition chunks_;
  Matrix centers_;
  CenterIndex index_;
  // Padded to a multiple of kTileSize.
  Buffer<int32_t> labels_;
  std::vector<ClusterSums> chunk_sums_;
  ClusterSums sums_;
};

}  // namespace pgc::kmeans
