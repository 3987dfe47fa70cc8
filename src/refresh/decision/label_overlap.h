// The contingency table of two labelings of the same rows, and the rows that change cluster between them.
#pragma once

#include "pipeline/previous/bipartite_matching.h"
#include "quality/cluster_members.h"

namespace pgc {

// An old label of a row that had no cluster and was not noise either. Such a row cannot move.
inline constexpr int32_t kNewRowLabel = -2;

class LabelOverlap {
 public:
  // The three arguments are indexed by row. The weights sum to 1.
  LabelOverlap(Labels old_labels, Labels new_labels, std::span<const double> weights);

  // The fraction of rows that change cluster if the clusters are paired by maximum overlap.
  double get_moved_fraction() const { return moved_fraction_; }
  size_t get_new_count() const { return new_clusters_.size(); }

  struct NewCluster {
    double fraction = 0;
    // The part of `fraction` that was noise.
    double noise_fraction = 0;
    // The old cluster with the largest overlap, and that overlap.
    int32_t parent = -1;
    double parent_fraction = 0;
    bool is_paired = false;
  };
  const NewCluster& get_new_cluster(size_t label) const { return new_clusters_[label]; }

 private:
  Buffer<NewCluster> new_clusters_;
  double moved_fraction_ = 0;
};

}  // namespace pgc
