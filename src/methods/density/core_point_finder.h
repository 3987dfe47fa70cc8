// Finds the DBSCAN core points of a k-d tree: those with a total weight of at least min_points within
// reduced_radius. A point's range query stops as soon as its weight sum is min_points or more.
#pragma once

#include "neighbors/kd_tree/batch_search.h"

namespace pgc::density {

class CorePointFinder {
 public:
  // `weights` is in input order.
  CorePointFinder(const KdTree& tree, const Buffer<double>& weights, double reduced_radius, double min_points,
                  kd::ProgressRange progress);

  // One lane mask per leaf.
  const Buffer<kd::LaneMask>& get_core_masks() const { return core_masks_; }
  bool is_core(size_t tree_index) const { return test_lane(core_masks_, tree_index); }
  bool can_be_border(size_t tree_index) const {
    return !is_core(tree_index) && test_lane(has_neighbor_, tree_index);
  }
  // Last neighbor found for each point, by tree index. Stored only in high dimensions, where repeating the
  // search is expensive.
  const Buffer<uint32_t>& get_last_neighbors() const { return last_neighbors_; }

 private:
  static bool test_lane(const Buffer<kd::LaneMask>& leaf_masks, size_t tree_index) {
    return (leaf_masks[tree_index / kd::kLeafSize] & kd::get_lane_bit(tree_index % kd::kLeafSize)) != 0;
  }

  void load_weights(const Buffer<double>& weights);
  double sum_match_weights(size_t leaf, const kd::LeafMatches& matches, size_t query) const;
  void count_neighbors(kd::QueryBatch& batch, size_t max_visit_count);

  const KdTree& tree_;
  double min_weight_;
  // By tree index; empty if all weights are 1.
  Buffer<double> weights_;
  Buffer<uint32_t> last_neighbors_;
  // One lane mask per leaf.
  Buffer<kd::LaneMask> has_weight_;  // The point's weight is not 1.
  Buffer<kd::LaneMask> core_masks_;
  Buffer<kd::LaneMask> has_neighbor_;  // The point has a neighbor other than itself.
  Buffer<kd::LaneMask> is_unfinished_;
};

}  // namespace pgc::density
