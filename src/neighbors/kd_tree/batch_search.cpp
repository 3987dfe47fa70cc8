#include "neighbors/kd_tree/batch_search.h"

#include <cmath>

namespace pgc::kd {

void QueryBatch::mark_points(LaneMask queries, Buffer<LaneMask>& leaf_masks) const {
  const bool is_contiguous_in_leaf =
      tree_indices_[0] % kLeafSize == 0 && tree_indices_[size_ - 1] == tree_indices_[0] + size_ - 1;
  if (is_contiguous_in_leaf) {
    leaf_masks[tree_indices_[0] / kLeafSize] |= queries;
    return;
  }
  for_each_lane(queries, [&](size_t q) {
    leaf_masks[tree_indices_[q] / kLeafSize] |= get_lane_bit(tree_indices_[q] % kLeafSize);
  });
}

LaneMask QueryBatch::scan_leaf(size_t leaf, LaneMask active_queries, LaneMask point_mask) {
  poller_.add_cost(tree_.get_scan_cost() * kLeafSize / 2);
  point_mask &= tree_.get_leaf_lanes(leaf);
  if (const QuantizedLeaves& quantized_leaves = tree_.get_quantized_leaves(); !quantized_leaves.empty()) {
    if (quantized_.words == nullptr)
      quantized_leaves.gather_queries({tree_indices_.data(), size_}, quantized_);
    active_queries =
        quantized_leaves.filter_queries(quantized_, queries_.radii, active_queries, leaf, point_mask);
  }
  LaneMask matched_queries = tree_.get_kernels().scan_leaf(tree_.get_space(), queries_, active_queries,
                                                           tree_.get_leaf(leaf), point_mask, matches_);
  const KdTree::MatchFilter* filter = tree_.get_match_filter();
  for_each_lane(filter != nullptr ? matched_queries : 0, [&](size_t q) {
    poller_.add_cost(matches_.match_counts[q] * filter->estimate_match_cost());
    matches_.masks[q] = filter->filter_matches(tree_indices_[q], leaf, matches_.masks[q],
                                               matches_.reduced_distances[q].data());
    matches_.match_counts[q] = std::popcount(matches_.masks[q]);
    if (matches_.masks[q] == 0) matched_queries &= ~get_lane_bit(q);
  });
  return matched_queries;
}

LaneMask QueryBatch::begin_descent() {
  const LaneMask active_queries = filter_unfinished(get_all_queries());
  max_radius_ = 0;
  for (size_t q = 0; q < size_; ++q) {
    own_leaves_[q] = tree_indices_[q] / kLeafSize;
    max_radius_ = std::max(max_radius_, queries_.radii[q]);
  }
  const size_t dims = box_.size() / 2;
  for (size_t j = 0; j < dims && active_queries != 0; ++j) {
    double min_value = std::numeric_limits<double>::infinity();
    double max_value = -min_value;
    for_each_lane(active_queries, [&](size_t q) {
      min_value = std::min(min_value, queries_.points[q][j * kLeafSize]);
      max_value = std::max(max_value, queries_.points[q][j * kLeafSize]);
    });
    for_each_lane(tree_.get_space().accepts_missing_values() ? active_queries : 0, [&](size_t q) {
      if (!std::isnan(queries_.points[q][j * kLeafSize])) return;
      max_value = std::numeric_limits<double>::infinity();
      min_value = -max_value;
    });
    box_[j] = min_value;
    box_[dims + j] = max_value;
  }
  return active_queries;
}

LaneMask QueryBatch::find_children_in_radius(KdTree::Node node) const {
  std::array<double, kFanout> bounds;
  tree_.get_kernels().compute_box_bounds(tree_.get_space(), box_.data(), box_.data() + box_.size() / 2,
                                         tree_.get_child_boxes(node), bounds.data());
  LaneMask child_mask = 0;
  for (size_t c = 0; c < kFanout; ++c) child_mask |= LaneMask{bounds[c] <= max_radius_} << c;
  return child_mask & get_first_lanes(tree_.get_child_count(node));
}

LaneMask QueryBatch::filter_unfinished(LaneMask queries) const {
  LaneMask remaining_queries = 0;
  for_each_lane(queries, [&](size_t q) { remaining_queries |= LaneMask{queries_.radii[q] >= 0} << q; });
  return remaining_queries;
}

void QueryBatch::update_pruning_statistics(KdTree::Node node, LaneMask active_queries,
                                           const ChildBounds& child_bounds) {
  constexpr size_t kNodesUntilRetry = 16;
  size_t pruned_count = 0;
  for (size_t c = 0; c < tree_.get_child_count(node); ++c)
    pruned_count += std::popcount(active_queries & ~child_bounds.queries[c]);
  if (pruned_count < static_cast<size_t>(std::popcount(active_queries)))
    skip_bounds_count_ = kNodesUntilRetry;
}

LaneMask QueryBatch::get_queries_in_leaf(size_t leaf) const {
  return leaf < own_leaves_[0] || leaf > own_leaves_[size_ - 1]
             ? 0
             : tree_.get_kernels().find_equal_lanes(own_leaves_.data(), leaf);
}

}  // namespace pgc::kd
