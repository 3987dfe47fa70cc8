// Average linkage on an incomplete table of pairs, by the nearest-neighbor chain algorithm. Each cluster has
// a heap of its links, whose priorities are updated only when they reach the top (compare Dhulipala,
// Eisenstat, Łącki, Mirrokni and Shi, 2021), so a merge costs time in the links of its smaller part.
#include "methods/capabilities/spanning_tree_linkage.h"
#include "methods/hierarchy/agglomerative/cluster_pair_map.h"
#include "methods/hierarchy/agglomerative/linkage.h"
#include "methods/hierarchy/nearest_cluster.h"
#include "neighbors/precomputed_neighbors.h"
#include "runtime/error.h"
#include "runtime/skew_heaps.h"

namespace pgc::hierarchy {
namespace {

// The listed pairs between two clusters.
struct ClusterLink {
  // A pair weighs the product of the weights of its points.
  double weight;
  double weighted_distance_sum;
  // Its items in the heaps of the two clusters, in either order.
  std::array<uint32_t, 2> ends;
};

// A heap item: a link as one of its clusters sees it.
struct LinkEnd {
  // An upper bound on SparseAverage::compute_priority. The growth of the other cluster lowers that.
  double priority;
  // The other cluster, or kNoNode if the item is obsolete.
  uint32_t target;
};

struct LinkedCluster {
  uint32_t node;
  uint32_t heap = kEmptyHeap;
  // The number of items that were added to its heap or to those of its parts.
  size_t item_count = 0;
  double weight;
  bool is_in_chain = false;
};

class SparseAverage {
 public:
  SparseAverage(const PrecomputedItems& items, double missing_distance)
      : missing_distance_(missing_distance),
        clusters_(items.weights.size()),
        links_(items.distance_matrix->neighbors.size() / 2),
        heaps_(items.distance_matrix->neighbors.size(), {&ends_}) {
    for_each_index({0, clusters_.size()}, 16, [&](size_t i) {
      clusters_[i] = {.node = static_cast<uint32_t>(i), .weight = items.weights[i]};
    });
    ends_.reserve(items.distance_matrix->neighbors.size());
    const PrecomputedNeighbors pairs(items);
    for (uint32_t a = 0; a < clusters_.size(); ++a, poller_.add_cost(32)) {
      pairs.for_each_neighbor(a, [&](uint32_t b, double distance) {
        if (a < b) add_pair(a, b, distance);
      });
    }
  }

  MergeTree build_tree() && {
    ProgressPhase phase("merging clusters");
    Buffer<NearestCluster> chain;
    for (uint32_t start = 0; start < clusters_.size();) {
      poller_.add_cost(256);
      if (chain.empty()) chain.push_back({.index = start});
      const auto [last_distance, last] = chain.back();
      clusters_[last].is_in_chain = true;
      const NearestCluster nearest = find_nearest(last);
      if (nearest.index == kNoNode) {
        chain.clear();
        ++start;
      } else if (nearest.dissimilarity < last_distance && !clusters_[nearest.index].is_in_chain) {
        chain.push_back(nearest);
      } else {
        const uint32_t previous = chain[chain.size() - 2].index;
        chain.resize(chain.size() - 2);
        merge_clusters(previous, last, last_distance);
        phase.set_progress(static_cast<double>(tree_.merges.size()) / static_cast<double>(clusters_.size()));
      }
    }
    merge_disconnected_components(tree_, clusters_.size());
    tree_.sort_by_height();
    return std::move(tree_);
  }

 private:
  struct HasHigherPriority {
    bool operator()(uint32_t a, uint32_t b) const { return (*ends)[a].priority > (*ends)[b].priority; }
    const Buffer<LinkEnd>* ends;
  };

  // Orders the links of a cluster from the nearest, and does not depend on that cluster's weight.
  double compute_priority(const ClusterLink& link, uint32_t target) const {
    return (missing_distance_ * link.weight - link.weighted_distance_sum) / clusters_[target].weight;
  }

  void push_end(uint32_t cluster, uint32_t end, const ClusterLink& link) {
    ends_[end].priority = compute_priority(link, ends_[end].target);
    clusters_[cluster].heap = heaps_.merge_heaps(clusters_[cluster].heap, end);
  }

  void add_pair(uint32_t a, uint32_t b, double distance) {
    const double weight = clusters_[a].weight * clusters_[b].weight;
    const auto first = static_cast<uint32_t>(ends_.size());
    const ClusterLink link{weight, weight * distance, {first, first + 1}};
    links_.insert_value(a, b, link);
    for (const auto& [cluster, target] : {std::pair(a, b), std::pair(b, a)}) {
      ends_.push_back({0, target});
      push_end(cluster, ends_.size() - 1, link);
      ++clusters_[cluster].item_count;
    }
    poller_.add_cost(512);
  }

  NearestCluster find_nearest(uint32_t cluster) {
    for (uint32_t& heap = clusters_[cluster].heap; heap != kEmptyHeap; poller_.add_cost(256)) {
      const uint32_t end = heap;
      const uint32_t target = ends_[end].target;
      const ClusterLink* link = target == kNoNode ? nullptr : links_.find_value(cluster, target);
      if (link != nullptr && compute_priority(*link, target) >= ends_[end].priority) {
        const double weight = clusters_[cluster].weight * clusters_[target].weight;
        return {link->weighted_distance_sum / weight + missing_distance_ * ((weight - link->weight) / weight),
                target};
      }
      heap = heaps_.pop_first(end);
      if (link != nullptr) push_end(cluster, end, *link);
    }
    return {};
  }

  void merge_clusters(uint32_t kept, uint32_t removed, double height) {
    tree_.merges.push_back({clusters_[kept].node, clusters_[removed].node, height});
    if (clusters_[kept].item_count < clusters_[removed].item_count) std::swap(kept, removed);
    for (const uint32_t end : links_.remove_value(kept, removed).ends) ends_[end].target = kNoNode;
    clusters_[kept].node = clusters_.size() + tree_.merges.size() - 1;
    clusters_[kept].item_count += clusters_[removed].item_count;
    clusters_[kept].weight += clusters_[removed].weight;
    clusters_[kept].is_in_chain = false;
    for (uint32_t& heap = clusters_[removed].heap; heap != kEmptyHeap; poller_.add_cost(512)) {
      const uint32_t end = std::exchange(heap, heaps_.pop_first(heap));
      if (ends_[end].target != kNoNode) move_link(removed, kept, end);
    }
  }

  // `end` was in the heap of `removed`.
  void move_link(uint32_t removed, uint32_t kept, uint32_t end) {
    const uint32_t target = ends_[end].target;
    ClusterLink link = links_.remove_value(removed, target);
    uint32_t far_end = link.ends[link.ends[0] == end ? 1 : 0];
    if (const ClusterLink* existing = links_.find_value(kept, target)) {
      link.weight += existing->weight;
      link.weighted_distance_sum += existing->weighted_distance_sum;
      auto [old_end, old_far_end] = existing->ends;
      if (ends_[old_end].target != target) std::swap(old_end, old_far_end);
      // The target's priority of the merged link is a weighted mean of the two, so the higher is a bound.
      if (ends_[old_far_end].priority > ends_[far_end].priority) std::swap(old_far_end, far_end);
      ends_[old_end].target = ends_[old_far_end].target = kNoNode;
    }
    ends_[far_end].target = kept;
    link.ends = {end, far_end};
    links_.insert_value(kept, target, link);
    push_end(kept, end, link);
  }

  double missing_distance_;
  // A cluster has the index of one of its points.
  Buffer<LinkedCluster> clusters_;
  ClusterPairMap<ClusterLink> links_;
  Buffer<LinkEnd> ends_;
  SkewHeaps<HasHigherPriority> heaps_;
  MergeTree tree_;
  InterruptPoller poller_;
};

}  // namespace

size_t estimate_sparse_average_bytes(const PrecomputedItems& items) {
  const size_t end_count = items.distance_matrix->neighbors.size();
  return ClusterPairMap<ClusterLink>::estimate_bytes(end_count / 2) + end_count * (sizeof(LinkEnd) + 8) +
         items.weights.size() * (sizeof(LinkedCluster) + 4 * sizeof(Merge));
}

MergeTree run_sparse_average(const PrecomputedItems& items, std::optional<double> missing_distance) {
  const Buffer<double>& distances = items.distance_matrix->distances;
  if (distances.size() >= kEmptyHeap) {
    throw Error(ErrorCode::out_of_range,
                concat("source has too many pairs for linkage 'average': ", distances.size() / 2),
                "Omit the most distant pairs.");
  }
  double max_distance = 0;
  for_each_index({0, distances.size()}, 2,
                 [&](size_t i) { max_distance = std::max(max_distance, distances[i]); });
  if (missing_distance && *missing_distance < max_distance) {
    throw Error(ErrorCode::invalid_parameter,
                concat("\"missing_distance\" is ", *missing_distance, ", but the source has a distance of ",
                       max_distance),
                "Increase \"missing_distance\", or omit the pairs beyond it.");
  }
  return SparseAverage(items, missing_distance.value_or(max_distance)).build_tree();
}

}  // namespace pgc::hierarchy
