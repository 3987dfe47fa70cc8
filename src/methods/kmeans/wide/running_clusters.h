// Clusters of quantized points whose mean and sum of squares are updated as single points join and leave.
#pragma once

#include <cmath>

#include "neighbors/quantized_vectors.h"

namespace pgc::kmeans {

// A row of QuantizedVectors.
struct WeightedRow {
  uint32_t row;
  double weight;
};

struct ClusterSize {
  double weight = 0;
  // The weighted sum of squared distances to the mean.
  double sum_of_squares = 0;
  size_t point_count = 0;
};

class RunningClusters {
 public:
  // Creates empty clusters. With `is_on_sphere`, the points have unit length, and the objective is the sum of
  // squared distances to the normalized means.
  RunningClusters(const QuantizedVectors& points, bool is_on_sphere, size_t cluster_count);
  // Empty clusters in the same space.
  RunningClusters make_empty(size_t cluster_count) const { return {*points_, radius_ > 0, cluster_count}; }

  const QuantizedVectors& get_points() const { return *points_; }
  size_t size() const { return sizes_.size(); }
  const ClusterSize& get_size(size_t cluster) const { return sizes_[cluster]; }
  const float* get_mean(size_t cluster) const { return &means_[cluster * padded_dims_]; }
  double compute_objective(size_t cluster) const {
    return to_objective(sizes_[cluster].weight, sizes_[cluster].sum_of_squares);
  }

  // The change of the objective if a point at `squared_distance` from the mean joins; with a negative
  // `weight`, if it leaves.
  double compute_change(size_t cluster, double weight, double squared_distance) const {
    const ClusterSize& size = sizes_[cluster];
    const double increase = compute_increase(size, weight, squared_distance);
    return radius_ > 0 ? to_objective(size.weight + weight, size.sum_of_squares + increase) -
                             compute_objective(cluster)
                       : increase;
  }
  // To first order, compute_change() / weight is slope * squared_distance + intercept.
  struct LinearChange {
    float slope;
    float intercept;
  };
  LinearChange linearize_change(size_t cluster, double weight) const;
  // The last point stays, and so does one whose removal would cancel the cluster's weight.
  bool can_remove(size_t cluster, double weight) const {
    return sizes_[cluster].point_count > 1 && sizes_[cluster].weight - weight > 1e-4 * weight;
  }

  float compute_squared_distance(uint32_t row, size_t cluster) const {
    return points_->compute_squared_distance(row, get_mean(cluster));
  }
  std::array<float, 2> compute_squared_distances(uint32_t row, size_t first_cluster,
                                                 size_t second_cluster) const {
    return points_->compute_squared_distances(row, {get_mean(first_cluster), get_mean(second_cluster)});
  }
  // In CPU cycles.
  size_t estimate_transfer_cost() const { return 12 * points_->estimate_distance_cost(); }
  // A negative weight removes the point. Different clusters may be updated from different threads.
  void add_point(size_t cluster, WeightedRow point, double squared_distance);
  // Moves `point` if that lowers the objective (Hartigan's criterion), and returns the decrease; otherwise 0.
  double try_transfer(WeightedRow point, size_t source, size_t target);

  // Makes `cluster` a point of this weight at `center`, which is in the coordinates of the unquantized
  // points.
  void set_center(size_t cluster, const double* center, double weight);
  void resize(size_t cluster_count);
  void copy_cluster(size_t target, const RunningClusters& other, size_t source);
  void merge_cluster(size_t target, size_t source);

 private:
  static double compute_increase(const ClusterSize& size, double weight, double squared_distance) {
    return weight * (size.weight / (size.weight + weight)) * squared_distance;
  }
  double compute_mean_norm(double weight, double sum_of_squares) const {
    return std::sqrt(std::max(radius_ * radius_ - sum_of_squares / weight, 1e-6 * radius_ * radius_));
  }
  double to_objective(double weight, double sum_of_squares) const {
    if (radius_ == 0 || weight == 0) return sum_of_squares;
    return 2 * radius_ * sum_of_squares / (radius_ + compute_mean_norm(weight, sum_of_squares));
  }

  const QuantizedVectors* points_;
  // The sphere's radius in the coordinates of `points_`, or 0.
  double radius_;
  size_t padded_dims_;
  Buffer<float> means_;
  Buffer<ClusterSize> sizes_;
};

}  // namespace pgc::kmeans
