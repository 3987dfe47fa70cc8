// A partition of sparse points under Hartigan's method: a point moves if that improves the k-means objective
// after both centers are updated. In many dimensions Lloyd's algorithm stops far earlier, because a point is
// nearest to the center that it contributes to (Dhillon, Guan and Kogan, 2002).
#pragma once

#include "preprocessing/sparse/sparse_dataset.h"
#include "runtime/random.h"

namespace pgc {

// The leading points of a dataset, split by the frequency of their terms. A partition stores a sum per
// cluster only for a frequent term, so its memory is proportional to the nonzero count for any cluster count.
struct IndexedPoints {
  IndexedPoints(const SparseDataset& dataset, size_t point_count, size_t cluster_capacity);

  size_t size() const { return weights.size(); }

  bool is_spherical;
  size_t max_cluster_count;
  // Scaled to a mean of 1.
  Buffer<double> weights;
  Buffer<double> squared_norms;
  // The part of the squared norm from terms that no other point has.
  Buffer<double> unique_squared_norms;
  SparseMatrix frequent;
  // The other terms, and their inverted index.
  SparseMatrix rare;
  SparseMatrix rare_postings;
};

class SparsePartition {
 public:
  // `points` must outlive the partition. No point has a cluster at first.
  explicit SparsePartition(const IndexedPoints& points);

  const Buffer<int32_t>& get_labels() const { return labels_; }
  size_t get_cluster_count() const { return clusters_.size(); }
  // The objective is a constant minus this.
  double compute_score() const;

  // A negative label leaves the point without a cluster. Empty clusters are removed.
  void set_labels(std::span<const int32_t> labels);
  // Adds up to `count` clusters of one point, sampled in proportion to its cost as in k-means++.
  void add_clusters(size_t count, SplitMix64& random);
  // Merges the pair of clusters with the least loss, until `count` remain. Every point must have a cluster.
  void merge_clusters(size_t count);
  // Visits every point, from `first_point`, and moves it to its best cluster. Returns the number of moves.
  size_t run_pass(size_t first_point);
  // The same for a partition in which few points move. It finds them on all threads.
  size_t run_parallel_pass();

 private:
  struct ClusterSum {
    // Of the weighted sum of the points.
    double squared_norm = 0;
    double weight = 0;
    size_t point_count = 0;
    // These two derive from the others. The slope bounds the change of the score with `squared_norm`.
    double score = 0;
    double slope = 0;
  };

  double compute_cluster_score(double squared_norm, double weight) const;
  void update_score(ClusterSum& cluster) const;
  size_t estimate_point_cost() const;
  // The dot product of `point` with the sum of each cluster. `products` has `stride_` elements.
  void compute_products(size_t point, float* products) const;
  int32_t find_best_cluster(size_t point, const float* products) const;
  void move_point(size_t point, int32_t target, const float* products);
  void add_to_sums(size_t point, int32_t cluster, double weight);
  bool improve_point(size_t point, float* products);
  void rebuild_sums(size_t cluster_count);

  const IndexedPoints& points_;
  size_t stride_;
  // A row per frequent term, and a column per cluster.
  Buffer<float> sums_;
  Buffer<ClusterSum> clusters_;
  Buffer<int32_t> labels_;
  // Indexed by point: the dot product with the sum of its cluster, when it was last visited.
  Buffer<float> own_products_;
};

}  // namespace pgc
