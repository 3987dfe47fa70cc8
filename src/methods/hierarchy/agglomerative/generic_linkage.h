// The generic agglomerative algorithm (Müllner, 2011, arXiv 1109.2378): repeatedly merges the two closest
// clusters. It does not require a reducible linkage, so it supports those with inversions.
#pragma once

#include <algorithm>

#include "methods/hierarchy/nearest_cluster.h"
#include "runtime/error.h"
#include "runtime/execution_context.h"

namespace pgc::hierarchy {

// A cluster and its nearest neighbor at the time of its last search.
struct MergeCandidate {
  double dissimilarity;
  uint32_t node;
  uint32_t neighbor;
};

// For any two active clusters, the search from the newer one must include the older one. Its candidate is
// then a lower bound on their dissimilarity, so the minimum candidate with two active clusters is the closest
// pair. `clusters` provides is_active(node), find_nearest(node) and merge(candidate), which appends a merge
// to `tree`.
template <class Clusters>
void run_generic_linkage(Clusters& clusters, Buffer<MergeCandidate> heap, const MergeTree& tree,
                         size_t point_count, ProgressPhase& phase) {
  const auto is_lower_priority = [](const MergeCandidate& a, const MergeCandidate& b) {
    return a.dissimilarity != b.dissimilarity ? a.dissimilarity > b.dissimilarity : a.node > b.node;
  };
  for_each_index({0, heap.size()}, 32,
                 [&](size_t i) { std::push_heap(heap.begin(), heap.begin() + i + 1, is_lower_priority); });
  InterruptPoller poller;
  while (tree.merges.size() + 1 < point_count) {
    poller.add_cost(1024);
    if (heap.empty()) throw Error(ErrorCode::out_of_range, "distance between clusters is out of range");
    std::pop_heap(heap.begin(), heap.end(), is_lower_priority);
    const MergeCandidate best = heap.back();
    heap.resize(heap.size() - 1);
    if (best.neighbor == kNoNode || !clusters.is_active(best.node)) continue;
    uint32_t node = best.node;
    if (clusters.is_active(best.neighbor)) {
      node = point_count + tree.merges.size();
      clusters.merge(best);
      phase.set_progress(static_cast<double>(tree.merges.size()) / static_cast<double>(point_count));
    }
    const NearestCluster nearest = clusters.find_nearest(node);
    heap.push_back({nearest.dissimilarity, node, nearest.index});
    std::push_heap(heap.begin(), heap.end(), is_lower_priority);
  }
}

}  // namespace pgc::hierarchy
