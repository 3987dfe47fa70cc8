// The cluster set of run_generic_linkage() for linkages that follow the recurrence of Lance and Williams
// (1967).
//
// A cluster may have one cached row: its distances to the clusters that were active when it was created.
// Distances between clusters without a row are computed from their points. When the cache is full, the rows
// of the smallest clusters are evicted, so memory need not be quadratic in the point count.
#pragma once

#include "methods/hierarchy/agglomerative/generic_linkage.h"
#include "methods/hierarchy/agglomerative/pairwise_linkage.h"

namespace pgc::hierarchy {

class DistanceRowCache {
 public:
  // An odd number of cache lines, so that the elements of a column map to different CPU cache sets.
  static size_t get_row_bytes(size_t cluster_count) {
    return (MetricSpace::get_padded_count(cluster_count) | 8) * sizeof(double);
  }

  // `active` is in ascending order of node. If `row_count` is at least active.size(), no pair of points is
  // evaluated twice.
  DistanceRowCache(InputView points, MergeForest& forest, std::span<const ActiveCluster> active, double beta,
                   size_t row_count);

  // Must be called once, before find_nearest() and merge().
  Buffer<MergeCandidate> find_initial_candidates();
  bool is_active(uint32_t node) const { return node_to_slot_[node] != kNoNode; }
  // Searches only the clusters older than `node`.
  NearestCluster find_nearest(uint32_t node);
  void merge(const MergeCandidate& candidate);

 private:
  static constexpr uint32_t kNoRow = kNoNode;

  // Corresponds to a column of `rows_`.
  struct CacheSlot : ActiveCluster {
    uint32_t row = kNoRow;
  };
  struct CacheEntry {
    uint32_t slot;
    uint32_t row;
  };
  // Scratch memory for the distances from a cluster without a cached row.
  struct ScratchRow {
    Buffer<double> row;
    Buffer<double> point_terms;
  };

  void register_slot(uint32_t slot);
  void register_all_slots();
  void allocate_row(uint32_t slot);
  CacheSlot release_slot(uint32_t slot);
  void assign_uncached_clusters();
  NearestCluster find_nearest_in_row(uint32_t slot, const double* row, size_t count) const;
  NearestCluster find_nearest_preceding(uint32_t slot, Buffer<double>& point_terms, double* row) const;
  const double* get_distance_row(uint32_t slot, ScratchRow& scratch);
  void evict_rows();
  void compact_slots();

  MergeForest& forest_;
  double beta_;
  // The node of the first cluster that merge() creates.
  size_t first_node_;
  Buffer<uint32_t> node_to_slot_;
  // These three are indexed by slot. A rank is the node id as a double, which the kernels can compare.
  Buffer<CacheSlot> slots_;
  Buffer<double> ranks_;
  Buffer<double> inverse_weights_;

  Matrix rows_;
  Buffer<uint32_t> free_rows_;
  // Oldest first.
  Buffer<CacheEntry> entries_;
  bool has_evicted_ = false;
  std::array<ScratchRow, 2> scratch_rows_;
  PairwiseLinkage pairwise_linkage_;
  size_t stale_point_count_ = 0;
};

}  // namespace pgc::hierarchy
