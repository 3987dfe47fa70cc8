// Agglomerative clustering by the recurrence of Lance and Williams (1967), with the parameters `linkage` and
// `beta`. Reciprocal nearest neighbors merge in rounds while that is faster; the generic algorithm merges the
// remaining clusters.
#include <cmath>

#include "methods/hierarchy/agglomerative/distance_row_cache.h"
#include "methods/hierarchy/agglomerative/reciprocal_neighbors.h"
#include "runtime/memory_budget.h"
#include "runtime/parallel.h"

namespace pgc::hierarchy {
namespace {

// The memory limit for cached rows that can be recomputed. It depends on cluster.max_memory, not on the
// memory currently available, so that the result is independent of concurrent load.
size_t get_max_cache_bytes() { return std::min(size_t{256} << 20, budget::get_statement_limit() / 8); }

// The cluster count at or below which all distances are stored. The cost of a round grows with the cluster
// sizes.
size_t get_full_matrix_threshold(size_t point_count) {
  const auto max_count = static_cast<size_t>(std::sqrt(get_max_cache_bytes() / 9));
  return std::min(std::max<size_t>(2048, point_count / 12), std::max<size_t>(16, max_count));
}

size_t get_cache_row_count(size_t cluster_count, Linkage linkage) {
  constexpr size_t kMinRowCount = 16;
  const size_t max_count =
      std::max(kMinRowCount, get_max_cache_bytes() / DistanceRowCache::get_row_bytes(cluster_count));
  if (cluster_count <= max_count) return cluster_count;
  // Only clusters created by a merge need a row. A flexible distance depends on the order of earlier merges,
  // so its rows cannot be evicted.
  return linkage == Linkage::flexible ? cluster_count / 2 + 1 : std::min(max_count, cluster_count / 2 + 1);
}

}  // namespace

size_t estimate_lance_williams_bytes(InputView points, Linkage linkage) {
  const size_t point_count = points.size();
  // Prevents overflow of the product below; 2^62 bytes exceeds any available memory.
  const size_t row_count = std::min(get_cache_row_count(point_count, linkage),
                                    (size_t{1} << 62) / DistanceRowCache::get_row_bytes(point_count));
  const size_t generic_linkage_bytes = row_count * DistanceRowCache::get_row_bytes(point_count) +
                                       PairwiseLinkage::estimate_bytes(points) + 192 * point_count;
  return std::max(generic_linkage_bytes, can_merge_reciprocal(points, linkage)
                                             ? estimate_reciprocal_merge_bytes(points.get_dense())
                                             : 0);
}

MergeTree run_lance_williams(InputView points, Linkage linkage, double beta) {
  MergeForest forest(points.size(), linkage);
  Buffer<ActiveCluster> active(points.size());
  parallel_for(active.size(), 4, [&](size_t i) {
    active[i] = {.node = static_cast<uint32_t>(i), .weight = points.weights[i]};
  });
  const bool has_reciprocal_phase =
      can_merge_reciprocal(points, linkage) && active.size() > get_full_matrix_threshold(points.size());
  if (has_reciprocal_phase)
    merge_reciprocal_neighbors(points.get_dense(), forest, active, get_full_matrix_threshold(points.size()));

  ProgressPhase phase("merging clusters");
  DistanceRowCache clusters(points, forest, active, beta, get_cache_row_count(active.size(), linkage));
  run_generic_linkage(clusters, clusters.find_initial_candidates(), forest.tree, points.size(), phase);
  MergeTree tree = std::move(forest.tree);
  parallel_for(tree.merges.size(), 32, [&](size_t s) {
    double& height = tree.merges[s].height;
    if (is_centroid_linkage(linkage)) height = std::sqrt(height);
    if (linkage == Linkage::complete) height = points.space.to_distance(height);
  });
  if (has_reciprocal_phase) tree.sort_by_height();
  return tree;
}

}  // namespace pgc::hierarchy
