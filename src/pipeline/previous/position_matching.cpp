#include "pipeline/previous/position_matching.h"

#include <cmath>

#include "model/cluster_extents.h"
#include "pipeline/previous/bipartite_matching.h"
#include "table/value_id_map.h"

namespace pgc {
namespace {

// In radii.
constexpr double kMaxDisplacement = 1.5;
// The weight of an edge is kMaxEdgeWeight minus the displacement, plus kOverlapBonus for an overlap match.
constexpr double kMaxEdgeWeight = 2;
constexpr double kOverlapBonus = 0.25;
// The maximum weight of an edge at an empty cluster, which must not override any other.
constexpr double kEmptyClusterWeight = 0.01;

// A bipartite graph between the new clusters and the old cluster numbers.
class NumberGraph {
 public:
  // In ascending order of `new_index`.
  void add_edge(size_t new_index, const Cluster& old, double weight) {
    edges_.push_back(
        {static_cast<uint32_t>(new_index), static_cast<uint32_t>(numbers_.add(old.number)), weight});
    old_clusters_.push_back(&old);
  }

  Buffer<const Cluster*> find_predecessors(size_t new_count) const {
    Buffer<const Cluster*> predecessors;
    for (const int32_t edge : find_max_weight_matching(edges_, new_count, numbers_.size()))
      predecessors.push_back(edge == kUnmatched ? nullptr : old_clusters_[edge]);
    return predecessors;
  }

 private:
  ValueIdMap numbers_;
  Buffer<MatchingEdge> edges_;
  // Indexed by edge.
  Buffer<const Cluster*> old_clusters_;
};

Buffer<uint32_t> find_unmatched_old(size_t old_count, std::span<const int32_t> overlap_matches) {
  Buffer<bool> is_matched(old_count, false);
  for (const int32_t old : overlap_matches) {
    if (old != kUnmatched) is_matched[old] = true;
  }
  Buffer<uint32_t> unmatched;
  for (size_t old = 0; old < old_count; ++old) {
    if (!is_matched[old]) unmatched.push_back(old);
  }
  return unmatched;
}

}  // namespace

Buffer<const Cluster*> match_positions(const std::vector<Cluster>& clusters, const Encoding& encoding,
                                       const Model& previous, std::span<const int32_t> overlap_matches,
                                       std::span<const bool> has_same_rows) {
  const std::vector<Cluster>& old = previous.get_clusters();
  const std::vector<Cluster>& retired = previous.get_retired_clusters();
  // The new scaling includes a feature that was constant in the previous fit.
  const FeatureMapping to_new(previous.get_encoding(), encoding);
  const SharedFeatureSpace space(encoding, to_new);
  const ClusterExtents extents(space, clusters, FeatureMapping(encoding, encoding));
  const ClusterExtents old_extents(space, old, to_new);
  const ClusterExtents retired_extents(space, retired, to_new);
  const Buffer<uint32_t> unmatched_old = find_unmatched_old(old.size(), overlap_matches);
  const bool has_positions = space.dims() > 0 && encoding.get_space().metric != Metric::precomputed;

  NumberGraph graph;
  const auto add_empty_cluster_edge = [&](size_t c, size_t old_index) {
    if (clusters[c].size > 0 && old[old_index].size > 0) return;
    const double distance = extents.compute_distance(c, old_extents, old_index);
    if ((clusters[c].size == 0 && old[old_index].size == 0) ||
        distance <= kMaxDisplacement * std::max(extents.get_radius(c), old_extents.get_radius(old_index)))
      graph.add_edge(c, old[old_index], kEmptyClusterWeight / (1 + std::fmin(distance, 1e6)));
  };
  for_each_index(
      {0, clusters.size()}, (1 + retired.size()) * extents.estimate_distance_cost(), [&](size_t c) {
        if (const int32_t match = overlap_matches[c]; match != kUnmatched) {
          const double displacement =
              has_same_rows[c] ? -kMaxEdgeWeight : extents.compute_displacement(c, old_extents, match);
          graph.add_edge(c, old[match], kOverlapBonus + std::fmax(0, kMaxEdgeWeight - displacement));
        } else if (has_positions) {
          for_each_index({0, unmatched_old.size()}, extents.estimate_distance_cost(),
                         [&](size_t i) { add_empty_cluster_edge(c, unmatched_old[i]); });
        }
        for (size_t r = 0; has_positions && !has_same_rows[c] && r < retired.size(); ++r) {
          const double displacement = extents.compute_displacement(c, retired_extents, r);
          if (displacement <= kMaxDisplacement) graph.add_edge(c, retired[r], kMaxEdgeWeight - displacement);
        }
      });
  return graph.find_predecessors(clusters.size());
}

}  // namespace pgc
