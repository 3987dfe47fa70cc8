// Local search for the criteria of Friedman and Rubin (1967), on whitened points: their weights sum to 1,
// their mean is 0 and their total scatter T is the identity. So W = I - B follows from the cluster sums, and
// tr(B W^-1) = tr(W^-1) - d.
#pragma once

#include "methods/kmeans/cluster_sums.h"
#include "methods/kmeans/criteria/criterion.h"

namespace pgc::kmeans {

class CriterionPartition {
 public:
  // `points` must outlive this object.
  CriterionPartition(const Points& points, Criterion criterion, Buffer<int32_t> labels, size_t k);

  // The logarithm of det W, or of 1 / tr(W^-1). Lower is better.
  double get_loss() const { return loss_; }
  // W, with a ridge.
  const Matrix& get_within_scatter() const { return within_; }
  // The means of the nonempty clusters.
  Matrix compute_centers() const;
  // The lower triangular F such that assigning each point to the center c that minimizes |F (point - c)|
  // cannot increase the loss.
  Matrix compute_metric_factor() const;

  // Repeats that assignment until the loss decreases by at most `tolerance`. Returns the iteration count,
  // which is `max_iterations` if it did not converge.
  size_t run_reassignments(double tolerance, size_t max_iterations);
  // The same for passes that transfer single points.
  size_t run_transfers(double tolerance, size_t max_iterations);

 private:
  void sum_clusters();
  void update_scatter();
  size_t find_best_cluster(size_t point, Matrix& scratch) const;

  const Points& points_;
  Criterion criterion_;
  Buffer<int32_t> labels_;
  ClusterSums sums_;
  Matrix within_;
  Matrix inverse_;
  double inverse_trace_ = 0;
  // The cluster means, and their products with `inverse_`.
  Matrix means_;
  Matrix mapped_means_;
  double loss_ = 0;
};

// Added to the diagonal of W, which is singular if a feature is constant within every cluster.
inline constexpr double kWithinRidge = 1e-6;

}  // namespace pgc::kmeans
