// Computes linkage distances from the member points of two clusters, for pairs without a cached distance.
#pragma once

#include "methods/hierarchy/agglomerative/merge_forest.h"
#include "methods/hierarchy/column_blocks.h"

namespace pgc::hierarchy {

// Complete linkage is the maximum reduced distance between the points of two clusters. The other linkages are
// sums over those pairs, weighted by the coefficient of each point: of distances, or of squared distances for
// the centroid linkages.
class PairwiseLinkage {
 public:
  struct ClusterSlot {
    uint32_t slot;
    uint32_t node;
  };

  static size_t estimate_bytes(InputView points) {
    return ColumnBlocks::estimate_bytes(points) + 48 * points.size();
  }

  // `forest` may gain merges during the lifetime of this object.
  PairwiseLinkage(InputView points, const MergeForest& forest, double beta);

  // `clusters` must be in ascending order of slot. Their points are stored contiguously in that order.
  void assign_clusters(std::span<const ClusterSlot> clusters);
  size_t size() const { return point_indices_.size(); }
  // The index range of the points of the cluster in `slot`.
  IndexRange get_point_range(uint32_t slot) const;

  // Symmetric in `a` and `b`, bit for bit.
  double compute_distance(IndexRange a, IndexRange b, InterruptPoller& poller) const;
  // For the slot s of each cluster among the first `count` points, sets row[s] to its distance from the
  // cluster at `cluster_range`.
  void compute_distance_row(IndexRange cluster_range, size_t count, Buffer<double>& scratch,
                            double* row) const;

 private:
  double get_point_coefficient(double weight) const;
  void convert_to_terms(double* reduced_distances, size_t count) const;
  void compute_cluster_terms(IndexRange cluster_range, IndexRange block_range, double* totals) const;
  double reduce_terms(IndexRange other_range, const double* totals) const;

  InputView points_;
  const MergeForest& forest_;
  double alpha_;
  ColumnBlocks blocks_;
  // These three are parallel to the points in `blocks_`.
  Buffer<uint32_t> point_indices_;
  Buffer<uint32_t> slots_;
  Buffer<double> coefficients_;
  // The index of the first point of each cluster, followed by the point count.
  Buffer<uint32_t> offsets_;
};

}  // namespace pgc::hierarchy
