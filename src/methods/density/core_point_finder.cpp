#include "methods/density/core_point_finder.h"

#include "neighbors/core_distances.h"

namespace pgc::density {

using kd::kLeafSize;
using kd::LaneMask;

CorePointFinder::CorePointFinder(const KdTree& tree, const Buffer<double>& weights, double reduced_radius,
                                 double min_points, kd::ProgressRange progress)
    : tree_(tree),
      min_weight_(get_weight_threshold(min_points)),
      last_neighbors_(tree.get_quantized_leaves().empty() ? 0 : tree.size()),
      has_weight_(tree.get_leaf_count(), 0),
      core_masks_(tree.get_leaf_count(), 0),
      has_neighbor_(tree.get_leaf_count(), 0),
      is_unfinished_(tree.get_leaf_count(), 0) {
  load_weights(weights);
  // A long traversal for the last few queries of a batch is memory-bound, so those queries restart in full
  // batches in a second pass.
  const size_t first_pass_visit_limit = 64 + tree.get_leaf_count() / 32;
  const double first_pass_end =
      progress.start_fraction + (progress.end_fraction - progress.start_fraction) / 4;
  kd::for_each_batch(
      tree, {progress.phase, progress.start_fraction, first_pass_end}, [&](size_t) { return reduced_radius; },
      [&](kd::QueryBatch& batch) { count_neighbors(batch, first_pass_visit_limit); });
  kd::for_each_batch(
      tree, {progress.phase, first_pass_end, progress.end_fraction},
      [&](size_t tree_index) {
        return test_lane(is_unfinished_, tree_index) ? reduced_radius : kd::kFinishedRadius;
      },
      [&](kd::QueryBatch& batch) { count_neighbors(batch, SIZE_MAX); });
}

void CorePointFinder::load_weights(const Buffer<double>& weights) {
  if (parallel_sum(weights.size(), 1, [&](size_t i) { return std::abs(weights[i] - 1); }) == 0) return;
  weights_ = tree_.to_tree_order(weights);
  parallel_for(tree_.get_leaf_count(), 2 * kLeafSize, [&](size_t leaf) {
    kd::for_each_lane(tree_.get_leaf_lanes(leaf), [&](size_t lane) {
      has_weight_[leaf] |= LaneMask{weights_[leaf * kLeafSize + lane] != 1} << lane;
    });
  });
}

// Most points have weight 1; they are counted without reading weights_.
inline double CorePointFinder::sum_match_weights(size_t leaf, const kd::LeafMatches& matches,
                                                 size_t query) const {
  uint32_t unit_weight_count = matches.match_counts[query];
  double sum = 0;
  kd::for_each_lane(matches.masks[query] & has_weight_[leaf], [&](size_t lane) {
    sum += weights_[leaf * kLeafSize + lane];
    --unit_weight_count;
  });
  return sum + unit_weight_count;
}

void CorePointFinder::count_neighbors(kd::QueryBatch& batch, size_t max_visit_count) {
  std::array<double, kLeafSize> weight_sums{};
  std::array<uint32_t, kLeafSize> neighbor_counts{};
  LaneMask core_mask = 0;
  size_t visit_count = 0;
  batch.visit_all_leaves([&](size_t leaf, LaneMask active_queries) {
    const kd::LeafMatches& matches = batch.get_matches();
    const LaneMask matched_queries = batch.scan_leaf(leaf, active_queries);
    kd::for_each_lane(matched_queries, [&](size_t q) {
      weight_sums[q] += sum_match_weights(leaf, matches, q);
      neighbor_counts[q] += matches.match_counts[q];
      core_mask |= LaneMask{weight_sums[q] >= min_weight_} << q;
    });
    kd::for_each_lane(last_neighbors_.empty() ? 0 : matched_queries, [&](size_t q) {
      last_neighbors_[batch.get_tree_index(q)] = leaf * kLeafSize + std::countr_zero(matches.masks[q]);
    });
    kd::for_each_lane(
        ++visit_count == max_visit_count ? batch.get_all_queries() : core_mask & matched_queries,
        [&](size_t q) { batch.get_radius(q) = kd::kFinishedRadius; });
  });

  LaneMask has_neighbor = 0;
  for (size_t q = 0; q < batch.size(); ++q) has_neighbor |= LaneMask{neighbor_counts[q] > 1} << q;
  batch.mark_points(core_mask, core_masks_);
  batch.mark_points(has_neighbor, has_neighbor_);
  if (visit_count == max_visit_count) batch.mark_points(batch.get_all_queries() & ~core_mask, is_unfinished_);
}

}  // namespace pgc::density
