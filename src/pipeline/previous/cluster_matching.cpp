#include "pipeline/previous/cluster_matching.h"

#include <cmath>

#include "model/cluster_extents.h"
#include "pipeline/previous/bipartite_matching.h"
#include "pipeline/previous/position_matching.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// Pairs of indices in the format of pack_sort_key(). A pair (new, old) records that a row of the new cluster
// belonged to the old one.
using PackedPairs = Buffer<uint64_t>;
constexpr uint32_t kNoCluster = std::numeric_limits<uint32_t>::max();

// Two clusters can match only if their overlap exceeds this fraction of the smaller one.
constexpr double kMinOverlap = 0.2;
// Two clusters have the same rows if their overlap exceeds this fraction of the larger one.
constexpr double kSameRowsOverlap = 0.7;
// An alternative matching is preferred only if it increases the agreement by more than this.
constexpr double kMinAgreementGain = 0.05;

struct MatchResult {
  // Indexed by new cluster: the index of its predecessor, or kUnmatched.
  Buffer<int32_t> predecessors;
  // The fraction of the row weight that remains in its cluster.
  double agreement = 0;
  // Indexed by new cluster: whether it has mostly the same rows as its predecessor.
  Buffer<bool> has_same_rows = {};
};

double compute_total_size(const std::vector<Cluster>& clusters) {
  double total = 0;
  for (const Cluster& cluster : clusters) total += cluster.size;
  return total;
}

// The centers and radii of the old and new clusters, in the old model's scaling.
class CenterGeometry {
 public:
  CenterGeometry(const Model& previous, const std::vector<Cluster>& clusters, const FeatureMapping& to_old)
      : shared_space_(previous.get_encoding(), to_old),
        old_(shared_space_, previous.get_clusters(),
             FeatureMapping(previous.get_encoding(), previous.get_encoding())),
        new_(shared_space_, clusters, to_old) {}

  size_t estimate_search_cost() const { return old_.size() * old_.estimate_distance_cost(); }
  uint32_t find_nearest_old(std::span<const double> row) const {
    return shared_space_.dims() == 0
               ? kNoCluster
               : find_nearest_old(shared_space_.encode_row(row).data(), kNoCluster).second;
  }

  // A model assigns every row to its nearest cluster at any distance. Without this test, a cluster that
  // appears in a new region would take the number of one that has disappeared.
  bool is_distant(uint32_t new_index, uint32_t old) const {
    const double center_distance = new_.compute_distance(new_index, old_, old);
    return center_distance > 1.5 * (new_.get_radius(new_index) + old_.get_radius(old)) &&
           center_distance > 0.5 * find_nearest_old(old_.get_center(old), old).first;
  }

  bool is_stationary(uint32_t new_index, uint32_t old) const {
    const double min_radius = std::min(new_.get_radius(new_index), old_.get_radius(old));
    return new_.compute_distance(new_index, old_, old) <= 2 * min_radius &&
           std::max(new_.get_radius(new_index), old_.get_radius(old)) <= 2 * min_radius;
  }

 private:
  std::pair<double, uint32_t> find_nearest_old(const double* point, uint32_t excluded_index) const {
    std::pair nearest(std::numeric_limits<double>::infinity(), kNoCluster);
    for_each_index({0, old_.size()}, old_.estimate_distance_cost(), [&](uint32_t old) {
      if (old != excluded_index)
        nearest = std::min(nearest, {shared_space_.compute_distance(point, old_.get_center(old)), old});
    });
    return nearest;
  }

  SharedFeatureSpace shared_space_;
  ClusterExtents old_;
  ClusterExtents new_;
};

class ClusterMatcher {
 public:
  ClusterMatcher(const std::vector<Cluster>& clusters, const Model& previous, const Dataset& dataset,
                 const Buffer<int32_t>& labels)
      : clusters_(clusters),
        previous_(previous),
        dataset_(dataset),
        labels_(labels),
        cluster_indices_(clusters.size()) {
    for (size_t c = 0; c < clusters.size(); ++c) cluster_indices_[clusters[c].component] = c;
  }

  // The old model's predictions take precedence, so that a cluster number keeps its meaning even if the
  // majority of rows have changed clusters.
  MatchResult find_matching(std::span<const int32_t> previous_clusters) const {
    if (dataset_.input.get_view().is_precomputed()) return match_by_assignments(previous_clusters);
    const FeatureMapping to_old(dataset_.encoding, previous_.get_encoding());
    if (!to_old.has_shared_features() && previous_clusters.empty()) {
      throw Error(ErrorCode::invalid_parameter, "\"previous\" has no feature in common with the input rows",
                  "Include at least one feature of the previous model in this fit.",
                  "Only cluster.refresh can match clusters without a common feature, and only if the source "
                  "fits in memory.");
    }
    const bool prefers_assignments = !previous_clusters.empty() && !can_predict(to_old);
    const CenterGeometry geometry(previous_, clusters_, to_old);
    MatchResult best =
        prefers_assignments ? match_by_assignments(previous_clusters) : match_by_model(to_old, geometry);
    const auto try_matching = [&](const auto& compute_matching) {
      if (best.agreement + kMinAgreementGain >= 1) return;
      MatchResult other = compute_matching();
      if (other.agreement > best.agreement + kMinAgreementGain) best = std::move(other);
    };
    if (!previous_clusters.empty())
      try_matching([&] {
        return prefers_assignments ? match_by_model(to_old, geometry)
                                   : match_by_assignments(previous_clusters);
      });
    if (!prefers_assignments && !has_stationary_cluster(best, geometry)) {
      const FeatureMapping rescaled(dataset_.encoding, previous_.get_encoding(),
                                    FeatureMapping::Units::rescaled);
      try_matching([&] { return match_by_model(rescaled, CenterGeometry(previous_, clusters_, rescaled)); });
    }
    return best;
  }

 private:
  bool can_predict(const FeatureMapping& to_old) const {
    return to_old.is_complete() && previous_.has_state();
  }

  // One stationary cluster shows that the data's units have not changed.
  bool has_stationary_cluster(const MatchResult& result, const CenterGeometry& geometry) const {
    for (uint32_t c = 0; c < clusters_.size(); ++c) {
      if (result.predecessors[c] != kUnmatched && geometry.is_stationary(c, result.predecessors[c]))
        return true;
    }
    return false;
  }

  uint32_t find_old_index(int32_t number) const {
    const Cluster* old = previous_.find_cluster(number);
    return old == nullptr ? kNoCluster : old - previous_.get_clusters().data();
  }

  MatchResult match_by_assignments(std::span<const int32_t> previous_clusters) const {
    PackedPairs pairs;
    // The overlap is extrapolated to the entire cluster only if at least 25% of its rows have a known
    // previous cluster.
    Buffer<double> min_pair_counts(clusters_.size(), 0.0);
    for_each_index({0, previous_clusters.size()}, 64, [&](size_t row) {
      const uint32_t point = dataset_.row_to_point[row];
      if (point == kNoPoint || labels_[point] == kNoise) return;
      const uint32_t new_index = cluster_indices_[labels_[point]];
      min_pair_counts[new_index] += 0.25;
      if (previous_clusters[row] != kSkippedRow)
        pairs.push_back(pack_sort_key(new_index, find_old_index(previous_clusters[row])));
    });
    return match_overlaps(estimate_overlaps(std::move(pairs), min_pair_counts));
  }

  MatchResult match_by_model(const FeatureMapping& to_old, const CenterGeometry& geometry) const {
    const PackedPairs sampled_points = sample_points();
    PackedPairs pairs(sampled_points.size());
    const bool uses_prediction = can_predict(to_old);
    const size_t point_cost =
        512 + 256 * dataset_.encoding.get_features().size() +
        (uses_prediction ? previous_.get_state().estimate_batch_cost() : geometry.estimate_search_cost());
    parallel_for_blocks(sampled_points.size(), point_cost, [&](IndexRange block) {
      const std::span<const uint64_t> block_points(&sampled_points[block.begin], block.size());
      const Buffer<uint32_t> old_indices = find_old_indices(block_points, to_old, geometry);
      for (size_t i = 0; i < block.size(); ++i)
        pairs[block.begin + i] = pack_sort_key(get_sort_value(block_points[i]), old_indices[i]);
    });
    Buffer<MatchingEdge> edges = estimate_overlaps(std::move(pairs), Buffer<double>(clusters_.size(), 0.0));
    parallel_for(edges.size(), geometry.estimate_search_cost(), [&](size_t i) {
      if (geometry.is_distant(edges[i].left, edges[i].right)) edges[i].weight = 0;
    });
    return match_overlaps(edges);
  }

  // The previous cluster of each of `sampled_points`, among which equal ones are adjacent.
  Buffer<uint32_t> find_old_indices(std::span<const uint64_t> sampled_points, const FeatureMapping& to_old,
                                    const CenterGeometry& geometry) const {
    const auto is_repeated = [&](size_t i) { return i > 0 && sampled_points[i] == sampled_points[i - 1]; };
    const bool uses_prediction = can_predict(to_old);
    Buffer<uint32_t> old_indices(sampled_points.size(), kNoCluster);
    Matrix encoded(sampled_points.size(), previous_.get_encoding().dims());
    Buffer<uint32_t> encoded_indices;
    for (size_t i = 0; i < sampled_points.size(); ++i) {
      if (is_repeated(i)) continue;
      const Buffer<double> row =
          to_old.map_point(dataset_.input.get_dense()[get_sort_index(sampled_points[i])]);
      if (!uses_prediction) {
        old_indices[i] = geometry.find_nearest_old(row);
      } else if (try_encode(previous_.get_encoding(), row, encoded[encoded_indices.size()])) {
        encoded_indices.push_back(i);
      }
    }
    Buffer<int32_t> components(encoded_indices.size());
    if (!components.empty())
      previous_.get_state().predict_labels(encoded, {0, components.size()}, components.data());
    for (size_t e = 0; e < components.size(); ++e)
      old_indices[encoded_indices[e]] = find_old_index(previous_.get_cluster_number(components[e]));
    for (size_t i = 1; i < sampled_points.size(); ++i) {
      if (is_repeated(i)) old_indices[i] = old_indices[i - 1];
    }
    return old_indices;
  }

  // (cluster, point) pairs from a weighted systematic sample, stratified by cluster so that small clusters
  // are represented.
  PackedPairs sample_points() const {
    Buffer<double> rates(clusters_.size(), 0.0);
    for_each_index({0, labels_.size()}, 4, [&](size_t i) {
      if (labels_[i] != kNoise) ++rates[cluster_indices_[labels_[i]]];
    });
    const double max_sample_size = std::clamp(100'000 / static_cast<double>(clusters_.size()), 16.0, 1000.0);
    for (size_t c = 0; c < rates.size(); ++c)
      rates[c] = std::min(max_sample_size, 8 * rates[c]) / clusters_[c].size;
    PackedPairs sampled_points;
    Buffer<double> accumulated(clusters_.size(), 0.5);
    for_each_index({0, labels_.size()}, 8, [&](size_t i) {
      if (labels_[i] == kNoise) return;
      const uint32_t c = cluster_indices_[labels_[i]];
      for (accumulated[c] += std::fmin(max_sample_size, rates[c] * dataset_.input.get_dense().weights[i]);
           accumulated[c] >= 1; --accumulated[c])
        sampled_points.push_back(pack_sort_key(c, i));
    });
    return sampled_points;
  }

  // The weight that each new cluster shares with each old one, extrapolated from `pairs`.
  Buffer<MatchingEdge> estimate_overlaps(PackedPairs pairs, const Buffer<double>& min_pair_counts) const {
    sort_keys(pairs);
    Buffer<double> pair_counts(clusters_.size(), 0.0);
    Buffer<MatchingEdge> edges;
    for_each_index({0, pairs.size()}, 4, [&](size_t i) {
      ++pair_counts[get_sort_value(pairs[i])];
      if (get_sort_index(pairs[i]) == kNoCluster) return;
      if (i == 0 || pairs[i] != pairs[i - 1])
        edges.push_back({get_sort_value(pairs[i]), get_sort_index(pairs[i]), 0});
      ++edges.back().weight;
    });
    for_each_index({0, edges.size()}, 16, [&](size_t i) {
      MatchingEdge& edge = edges[i];
      edge.weight *= clusters_[edge.left].size / std::max(pair_counts[edge.left], min_pair_counts[edge.left]);
    });
    return edges;
  }

  MatchResult match_overlaps(const Buffer<MatchingEdge>& overlaps) const {
    const std::vector<Cluster>& old = previous_.get_clusters();
    const double total = compute_total_size(clusters_);
    const double growth = total / compute_total_size(old);
    Buffer<MatchingEdge> edges;
    for_each_index({0, overlaps.size()}, 32, [&](size_t i) {
      const MatchingEdge& edge = overlaps[i];
      if (edge.weight > kMinOverlap * std::fmin(clusters_[edge.left].size, growth * old[edge.right].size))
        edges.push_back(edge);
    });
    MatchResult result{find_max_weight_matching(edges, clusters_.size(), old.size())};
    for (int32_t& predecessor : result.predecessors) {
      result.has_same_rows.push_back(false);
      if (predecessor == kUnmatched) continue;
      const MatchingEdge& edge = edges[predecessor];
      result.agreement += edge.weight / total;
      result.has_same_rows.back() = edge.weight > kSameRowsOverlap * std::fmax(clusters_[edge.left].size,
                                                                               growth * old[edge.right].size);
      predecessor = static_cast<int32_t>(edge.right);
    }
    return result;
  }

  const std::vector<Cluster>& clusters_;
  const Model& previous_;
  const Dataset& dataset_;
  const Buffer<int32_t>& labels_;
  // Indexed by component: its index in clusters_.
  Buffer<uint32_t> cluster_indices_;
};

}  // namespace

void match_cluster_numbers(std::vector<Cluster>& clusters, const Model& previous, const Dataset& dataset,
                           const Buffer<int32_t>& labels, std::span<const int32_t> previous_clusters) {
  const ProgressPhase phase("matching clusters");
  const MatchResult matches =
      clusters.empty() || previous.get_clusters().empty()
          ? MatchResult{Buffer<int32_t>(clusters.size(), kUnmatched), 0, Buffer<bool>(clusters.size(), false)}
          : ClusterMatcher(clusters, previous, dataset, labels).find_matching(previous_clusters);
  const Buffer<const Cluster*> predecessors =
      match_positions(clusters, dataset.encoding, previous, matches.predecessors, matches.has_same_rows);
  size_t max_number = previous.get_max_cluster_number();
  for_each_index({0, clusters.size()}, 64, [&](size_t c) {
    const Cluster* old = predecessors[c];
    clusters[c].number = old != nullptr ? old->number : static_cast<int32_t>(++max_number);
    if (old != nullptr) clusters[c].name = old->name;
  });
  if (max_number > limits::kMaxClusterNumber) {
    throw Error(ErrorCode::limit_exceeded,
                concat("cluster numbers have reached the limit of ", limits::kMaxClusterNumber),
                "Fit without \"previous\" to restart numbering at 1.");
  }
  sort_by(clusters, 64, [](const Cluster& a, const Cluster& b) { return a.number < b.number; });
}

}  // namespace pgc
