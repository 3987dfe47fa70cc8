// Sufficient statistics of a k-means iteration: coordinate sums, weight and point count per cluster. The
// statistics of disjoint point sets merge by addition.
#pragma once

#include "neighbors/center_index.h"

namespace pgc::kmeans {

class ClusterSums {
 public:
  // `dimension_count` is the length of a one-hot encoded center.
  ClusterSums(size_t cluster_count, size_t dimension_count)
      : rows_(cluster_count, dimension_count + 2, 0.0) {}

  size_t get_cluster_count() const { return rows_.row_count(); }
  size_t get_dimension_count() const { return rows_.column_count() - 2; }
  std::span<double> get_values() { return rows_.get_values(); }
  std::span<const double> get_values() const { return rows_.get_values(); }
  const double* get_sum(size_t cluster) const { return rows_[cluster]; }
  double get_weight(size_t cluster) const { return rows_[cluster][get_dimension_count()]; }
  // The point count is exact, whereas get_weight() accumulates rounding errors in remove().
  double get_point_count(size_t cluster) const { return rows_[cluster][get_dimension_count() + 1]; }
  void compute_mean(size_t cluster, double* out) const {
    const double total_weight = get_weight(cluster);
    for (size_t j = 0; j < get_dimension_count(); ++j) out[j] = rows_[cluster][j] / total_weight;
  }

  void add_point(size_t cluster, const double* point, double weight, const MetricSpace& space) {
    accumulate_one_hot(space, point, weight, get_dimension_count(), rows_[cluster]);
    ++rows_[cluster][get_dimension_count() + 1];
  }
  void remove_point(size_t cluster, const double* point, double weight, const MetricSpace& space) {
    accumulate_one_hot(space, point, -weight, get_dimension_count(), rows_[cluster]);
    if (--rows_[cluster][get_dimension_count() + 1] == 0) clear_cluster(cluster);
  }

  void clear_cluster(size_t cluster) { std::ranges::fill(rows_.get_row(cluster), 0.0); }
  void merge_cluster(size_t cluster, const ClusterSums& other) {
    for (size_t j = 0; j < rows_.column_count(); ++j) rows_[cluster][j] += other.rows_[cluster][j];
  }
  // New clusters are empty.
  void resize(size_t cluster_count) {
    const size_t old_cluster_count = rows_.row_count();
    rows_.resize_rows(cluster_count);
    for (size_t cluster = old_cluster_count; cluster < cluster_count; ++cluster) clear_cluster(cluster);
  }

  // The objective decrease from `old_centers` to `new_centers`, with the labels fixed.
  double compute_gain(const Matrix& old_centers, const Matrix& new_centers) const;
  // Sets the center of each nonempty cluster to its mean, normalized if `space` is spherical.
  void move_to_means(Matrix& centers, const MetricSpace& space) const;

 private:
  Matrix rows_;
};

}  // namespace pgc::kmeans
