// Scores any partition by the edges of a neighbor graph that it cuts, so that partitions from different
// methods are comparable. docs/choosing.md defines the scores.
#pragma once

#include "neighbors/graph/neighbor_graph.h"
#include "quality/cluster_members.h"

namespace pgc {

struct CutScores {
  // The mean over the clusters of the fraction of their edge weight that leaves them.
  double normalized_cut = kNaN;
  double modularity = kNaN;
};

struct SeparationScores {
  // From 0 to 1: the fraction of the points in clusters that low density separates from all others.
  double separation = kNaN;
  // The entropy of the partition, in which a cluster that is not separated counts negatively.
  double information = kNaN;
};

// Determines how light a cut must be to count as a separation.
enum class PartitionOrigin : uint8_t {
  // A graph method cuts along the random gaps of a sample, so its cuts are the lightest at equal density.
  graph,
  centers,
  // The sum of squares is independent evidence for this number of clusters.
  centers_at_elbow,
};

class CutEvidence {
 public:
  static constexpr size_t kNeighborCount = 30;

  // `graph` is a result of build_neighbor_graph for at least 2 dense points, and must outlive this object.
  CutEvidence(const NeighborGraph& graph, const MetricSpace& space);

  // In both functions, `labels` has no noise and no empty cluster.
  CutScores score_cut(Labels labels) const;
  SeparationScores score_separation(Labels labels, PartitionOrigin origin) const;

 private:
  // One row per point, with a column for each of its nearest neighbors. Scaled to a mean degree of 1.
  Matrix compute_edge_weights(size_t neighbor_count, double decay) const;
  // The weight between each two clusters. The diagonal counts an edge twice, so a row sums to the volume.
  Matrix sum_pair_weights(const Matrix& weights, Labels labels) const;
  // Numbers the points cluster by cluster, by their path length from an extreme point of their cluster.
  Buffer<uint32_t> compute_sweep_positions(Labels labels, const ClusterMembers& members) const;
  // Dijkstra's algorithm within the cluster of `source`. Returns the reached points, nearest first.
  Buffer<uint32_t> sweep_component(uint32_t source, Labels labels, Buffer<double>& path_lengths) const;
  // For each sweep position, the weight within its cluster between the points up to it and those after it.
  Buffer<double> compute_cross_sections(const Matrix& weights, Labels labels,
                                        std::span<const uint32_t> positions) const;

  const NeighborGraph& graph_;
  // One row per point, like the weights.
  Matrix distances_;
  // The columns of distances_ that a sweep follows.
  size_t sweep_neighbor_count_;
  // For each point, the indices point * sweep_neighbor_count_ + column of the edges that end at it.
  GroupedIndices incoming_edges_;
  Matrix coarse_weights_;
  Matrix fine_weights_;
};

}  // namespace pgc
