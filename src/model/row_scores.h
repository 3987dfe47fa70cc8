// cluster.strength and cluster.outlier_score, both from 0 to 1. A FittedState may define either. Otherwise
// they derive from the nearest stored rows, if it has any, or else from its memberships, density or centers.
#pragma once

#include "model/model.h"

namespace pgc {

// Not thread-safe.
class RowScorer {
 public:
  explicit RowScorer(const Model& model);

  double compute_strength(const double* point);
  // Throws for a model that lacks the baselines.
  double compute_outlier_score(const double* point);

 private:
  // These and the functions below take the points of `state_`.
  double compute_point_strength(const double* point);
  double compute_point_outlier_score(const double* point);
  double compute_neighbor_share(const NearestNeighborClassifier& rows, const double* point,
                                int32_t component);
  double compute_center_margin(const double* point, int32_t component) const;
  double compute_neighbor_distance_ratio(const NearestNeighborClassifier& rows, const double* point);
  double compute_baseline_ratio(const double* point);
  void index_clusters();

  const Model& model_;
  const ReducedState* reduced_state_;
  // The inner state of a ReducedState.
  const FittedState& state_;
  size_t dims_;
  // The remaining members are computed on first use. By component:
  Buffer<uint32_t> stored_row_counts_;
  Buffer<double> baselines_;
  Buffer<bool> is_small_;
  // By stored row: the mean distance to its neighbors, or NaN if it has not been computed.
  Buffer<double> mean_neighbor_distances_;
};

// Sets Cluster::outlier_baseline to the median, over a sample of the cluster's points, of the log density or
// else of the distance to the center. `clusters` is indexed by component. Does nothing if the state has
// stored rows.
void set_outlier_baselines(const Dataset& dataset, const FitResult& fit, std::vector<Cluster>& clusters);

}  // namespace pgc
