// The membership probability (McInnes, Healy and Astels, 2017) and the GLOSH outlier score (Campello,
// Moulavi, Zimek and Sander, 2015) of HDBSCAN. Both compare the distance at which a row leaves the condensed
// tree with a reference distance.
#pragma once

#include "methods/density/cluster_selection.h"
#include "runtime/json.h"

namespace pgc::density {

class HdbscanScores {
 public:
  HdbscanScores(const HdbscanResult& clusters, const MetricSpace& space);
  HdbscanScores(JsonView saved, size_t point_count);
  Json save() const;

  // For a row at `distance` from its nearest training point, which is `point`. The row leaves the tree with
  // that point, or earlier.
  double compute_strength(size_t point, double distance) const;
  double compute_outlier_score(size_t point, double distance) const;

 private:
  static constexpr double kNoCluster = -1;

  double compute_ratio(double reference, size_t point, double distance) const;

  // By point, in the metric's units.
  Buffer<double> exit_distances_;
  Buffer<int32_t> reference_indices_;
  // By reference index, which the points of one node with the same label share. The first is the distance at
  // which their cluster splits or dissolves, or kNoCluster for noise. The second is the minimum distance at
  // which a point leaves the node or a descendant.
  Buffer<double> death_distances_;
  Buffer<double> peak_distances_;
};

}  // namespace pgc::density
