#include "refresh/decision/label_overlap.h"

#include "methods/method.h"
#include "runtime/sort.h"

namespace pgc {

LabelOverlap::LabelOverlap(Labels old_labels, Labels new_labels, std::span<const double> weights)
    : new_clusters_(count_clusters(new_labels), NewCluster()) {
  Buffer<uint32_t> clustered_rows;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (old_labels[i] != kNewRowLabel && (old_labels[i] != kNoise || new_labels[i] != kNoise))
      moved_fraction_ += weights[i];
    if (new_labels[i] == kNoise) continue;
    new_clusters_[new_labels[i]].fraction += weights[i];
    if (old_labels[i] == kNoise) new_clusters_[new_labels[i]].noise_fraction += weights[i];
    if (old_labels[i] >= 0 && weights[i] > 0) clustered_rows.push_back(i);
  }
  sort_by(clustered_rows, 8, [&](uint32_t a, uint32_t b) {
    return std::tie(new_labels[a], old_labels[a], a) < std::tie(new_labels[b], old_labels[b], b);
  });
  Buffer<MatchingEdge> edges;
  for (const uint32_t i : clustered_rows) {
    const MatchingEdge edge{static_cast<uint32_t>(new_labels[i]), static_cast<uint32_t>(old_labels[i]), 0};
    if (edges.empty() || edges.back().left != edge.left || edges.back().right != edge.right)
      edges.push_back(edge);
    edges.back().weight += weights[i];
    NewCluster& cluster = new_clusters_[edge.left];
    if (edges.back().weight > cluster.parent_fraction) cluster.parent = old_labels[i];
    cluster.parent_fraction = std::max(cluster.parent_fraction, edges.back().weight);
  }
  for (const int32_t edge :
       find_max_weight_matching(edges, new_clusters_.size(), count_clusters(old_labels))) {
    if (edge == kUnmatched) continue;
    moved_fraction_ -= edges[edge].weight;
    new_clusters_[edges[edge].left].is_paired =
        edges[edge].weight > 0.1 * new_clusters_[edges[edge].left].fraction;
  }
  moved_fraction_ = std::max(0.0, moved_fraction_);
}

}  // namespace pgc
