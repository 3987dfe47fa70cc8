#include "methods/density/hdbscan_scores.h"

#include <cmath>

#include "methods/method.h"
#include "runtime/limits.h"
#include "runtime/typed_array.h"

namespace pgc::density {
namespace {

// By node: the minimum positive exit distance in its subtree, or 0 if there is none. Duplicate rows leave at
// distance 0, and relative to that every other row would be an outlier.
Buffer<double> compute_peak_distances(const CondensedTree& tree) {
  Buffer<double> peaks(tree.nodes.size(), 0.0);
  const auto update_peak = [&](uint32_t node, double distance) {
    if (node != CondensedTree::kNoNode && distance > 0 && (peaks[node] == 0 || distance < peaks[node]))
      peaks[node] = distance;
  };
  for_each_index({0, tree.point_nodes.size()}, 8,
                 [&](size_t i) { update_peak(tree.point_nodes[i], tree.exit_distances[i]); });
  for_each_index({0, peaks.size()}, 8, [&](size_t i) {
    const size_t n = peaks.size() - 1 - i;
    update_peak(tree.nodes[n].parent, peaks[n]);
  });
  return peaks;
}

}  // namespace

HdbscanScores::HdbscanScores(const HdbscanResult& clusters, const MetricSpace& space)
    : exit_distances_(clusters.labels.size()),
      reference_indices_(clusters.labels.size(), 0),
      death_distances_(1, kNoCluster),
      peak_distances_(1, 0.0) {
  const CondensedTree& tree = clusters.tree;
  const Buffer<double> peaks = compute_peak_distances(tree);
  // Two per node: for its clustered points and for its noise. Index 0 is for the points without a node.
  Buffer<int32_t> node_references(2 * tree.nodes.size(), 0);
  for_each_index({0, exit_distances_.size()}, 64, [&](size_t i) {
    const uint32_t node = tree.point_nodes[i];
    exit_distances_[i] =
        node == CondensedTree::kNoNode ? INFINITY : space.to_distance(tree.exit_distances[i]);
    if (node == CondensedTree::kNoNode) return;
    const int32_t label = clusters.labels[i];
    int32_t& index = node_references[2 * size_t{node} + (label == kNoise ? 1 : 0)];
    if (index == 0) {
      index = static_cast<int32_t>(peak_distances_.size());
      peak_distances_.push_back(space.to_distance(peaks[node]));
      death_distances_.push_back(kNoCluster);
      if (label != kNoise) {
        const uint32_t cluster = clusters.cluster_nodes[label];
        death_distances_.back() =
            space.to_distance(std::max(tree.nodes[cluster].death_distance, peaks[cluster]));
      }
    }
    reference_indices_[i] = index;
  });
}

HdbscanScores::HdbscanScores(JsonView saved, size_t point_count)
    : exit_distances_(decode_typed_array<double>(saved["exit_distances"], point_count)),
      reference_indices_(decode_typed_array<int32_t>(saved["reference_indices"], point_count)),
      death_distances_(decode_typed_array<double>(saved["death_distances"],
                                                  saved["reference_count"].get_integer(1, limits::kMaxRows))),
      peak_distances_(decode_typed_array<double>(saved["peak_distances"], death_distances_.size())) {
  for_each_index({0, point_count}, 4, [&](size_t i) {
    if (!(exit_distances_[i] >= 0)) saved["exit_distances"].throw_invalid("nonnegative distances");
    if (reference_indices_[i] < 0 || reference_indices_[i] >= std::ssize(death_distances_))
      saved["reference_indices"].throw_invalid(R"(indices below "reference_count")");
  });
  for_each_index({0, death_distances_.size()}, 4, [&](size_t i) {
    if (!(death_distances_[i] >= 0) && death_distances_[i] != kNoCluster)
      saved["death_distances"].throw_invalid("nonnegative distances or -1");
    if (!(peak_distances_[i] >= 0)) saved["peak_distances"].throw_invalid("nonnegative distances");
  });
}

Json HdbscanScores::save() const {
  Json saved = Json::make_object();
  saved.set("exit_distances", encode_typed_array(exit_distances_))
      .set("reference_indices", encode_typed_array(reference_indices_))
      .set("reference_count", death_distances_.size())
      .set("death_distances", encode_typed_array(death_distances_))
      .set("peak_distances", encode_typed_array(peak_distances_));
  return saved;
}

double HdbscanScores::compute_ratio(double reference, size_t point, double distance) const {
  const double exit_distance = std::max(exit_distances_[point], distance);
  return exit_distance <= reference ? 1 : reference / exit_distance;
}

double HdbscanScores::compute_strength(size_t point, double distance) const {
  const double cluster_death = death_distances_[reference_indices_[point]];
  return cluster_death == kNoCluster ? 0 : compute_ratio(cluster_death, point, distance);
}

double HdbscanScores::compute_outlier_score(size_t point, double distance) const {
  return 1 - compute_ratio(peak_distances_[reference_indices_[point]], point, distance);
}

}  // namespace pgc::density
