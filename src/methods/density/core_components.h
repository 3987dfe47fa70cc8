// Connected components of the DBSCAN core points of a k-d tree, where core points within reduced_radius are
// adjacent. The core points of each leaf are grouped first. Each leaf then searches the preceding leaves and
// skips every node that is known to be entirely in its component, so the cost does not grow with the neighbor
// count.
#pragma once

#include "methods/density/core_point_finder.h"
#include "runtime/disjoint_sets.h"

namespace pgc::density {

class CoreComponents {
 public:
  CoreComponents(const KdTree& tree, const CorePointFinder& finder, double reduced_radius,
                 kd::ProgressRange progress);

  // The minimum tree index in the component of the core point at `tree_index`.
  uint32_t find_root(size_t tree_index) { return sets_.find(get_group_representative(tree_index)); }
  bool has_cores(KdTree::Node node) const {
    return node_representatives_[tree_.get_node_id(node)] != kNoCores;
  }

 private:
  static constexpr uint32_t kNoCores = UINT32_MAX;
  static constexpr uint32_t kMultipleComponents = UINT32_MAX - 1;

  uint32_t get_group_representative(size_t tree_index) const {
    return tree_index / kd::kLeafSize * kd::kLeafSize + std::countr_zero(groups_[tree_index]);
  }
  // Calls body(representative, group) for each group that intersects `lanes`.
  template <class Body>
  void for_each_group(size_t leaf, kd::LaneMask lanes, const Body& body) const;

  void load_leaf_queries(kd::QueryBatch& batch, size_t leaf) const;
  void group_leaf(kd::QueryBatch& batch, size_t leaf);
  void link_leaf(kd::QueryBatch& batch, size_t leaf);
  uint32_t update_node_representative(KdTree::Node node);

  const KdTree& tree_;
  const Buffer<kd::LaneMask>& core_masks_;  // One lane mask per leaf.
  double reduced_radius_;
  // By tree index: the core points of the same leaf that a core point is connected to. The first of them
  // represents the group in `sets_`.
  Buffer<kd::LaneMask> groups_;
  DisjointSets sets_;
  // By node: a group representative, once all the node's core points are known to be connected to it.
  Buffer<uint32_t> node_representatives_;
};

}  // namespace pgc::density
