// Finds segments: groups of rows that a density valley separates from the rest of their cluster, or that are
// noise. The modes are those of persistence-based clustering (Chazal, Guibas, Oudot and Skraba, 2013) on the
// mutual reachability spanning tree of a sample.
#pragma once

#include "neighbors/spanning_tree.h"
#include "refresh/decision/comparison_sample.h"
#include "refresh/run_baseline.h"

namespace pgc {

struct Segment {
  // Indices into SegmentDetector::get_point_indices().
  Buffer<uint32_t> members;
  SegmentSummary summary;
};

class SegmentDetector {
 public:
  explicit SegmentDetector(const ComparisonSample& sample);

  std::span<const uint32_t> get_point_indices() const { return point_indices_; }

  // Disjoint segments of the partition `point_labels`. Row c of `centers` is the center of label c; the mode
  // that is nearest to it is the cluster itself.
  std::vector<Segment> find_segments(Labels point_labels, const Matrix& centers) const;
  // The same with a lower threshold too, so that a marginal segment does not count as new in a later sample.
  std::vector<SegmentSummary> summarize_segments(Labels point_labels, const Matrix& centers) const;
  static bool is_known(const Segment& segment, std::span<const SegmentSummary> known_segments);

  // Gives the label first_label + s to each point whose nearest sampled point belongs to segments[s].
  void label_segments(std::span<const Segment> segments, int32_t first_label,
                      std::span<int32_t> point_labels) const;
  // The fraction of the edges between neighboring rows that join two different clusters.
  double compute_cut_fraction(Labels point_labels) const;

 private:
  // The tree at one resolution: the density at a point is estimated from `neighbor_count` rows.
  struct DensityTree {
    size_t neighbor_count;
    SpanningTree tree;
  };

  Buffer<int32_t> find_modes(const DensityTree& density_tree, double threshold_factor) const;
  // The mode that is nearest to a center represents that cluster if it has `min_cluster_fraction` of its
  // rows.
  std::vector<Segment> select_segments(Labels modes, Labels point_labels, const Matrix& centers,
                                       double min_cluster_fraction) const;
  SegmentSummary summarize_members(std::span<const uint32_t> members) const;

  const Dataset& dataset_;
  Buffer<uint32_t> point_indices_;
  // The numeric coordinates of the sample.
  Points points_;
  // From the coarsest to the finest.
  std::vector<DensityTree> trees_;
  double intrinsic_dims_ = 1;
};

}  // namespace pgc
