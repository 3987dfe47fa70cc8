#include "methods/density/core_components.h"

#include <bit>
#include <utility>

namespace pgc::density {

using kd::kFanout;
using kd::kLeafSize;
using kd::LaneMask;

CoreComponents::CoreComponents(const KdTree& tree, const CorePointFinder& finder, double reduced_radius,
                               kd::ProgressRange progress)
    : tree_(tree),
      core_masks_(finder.get_core_masks()),
      reduced_radius_(reduced_radius),
      groups_(tree.size()),
      sets_(tree.size()),
      node_representatives_(tree.get_node_count(), kMultipleComponents) {
  const auto for_each_leaf = [&](kd::ProgressRange progress_range,
                                 void (CoreComponents::*process_leaf)(kd::QueryBatch&, size_t)) {
    kd::for_each_chunk(tree, progress_range, [&](IndexRange tree_range, kd::QueryBatch& batch) {
      for_each_index({tree_range.begin / kLeafSize, (tree_range.end + kLeafSize - 1) / kLeafSize}, 256,
                     [&](size_t leaf) {
                       if (core_masks_[leaf] != 0) (this->*process_leaf)(batch, leaf);
                     });
    });
  };
  for_each_leaf({progress.phase, progress.start_fraction, progress.start_fraction},
                &CoreComponents::group_leaf);
  parallel_for(finder.get_last_neighbors().size(), 16, [&](size_t tree_index) {
    const size_t last_neighbor = finder.get_last_neighbors()[tree_index];
    if (finder.is_core(tree_index) && finder.is_core(last_neighbor))
      sets_.unite(get_group_representative(tree_index), get_group_representative(last_neighbor));
  });
  for (size_t level = 0; level <= tree.get_root().level; ++level)
    parallel_for(tree.get_level_node_count(level), 64,
                 [&](size_t index) { update_node_representative({level, index}); });
  for_each_leaf(progress, &CoreComponents::link_leaf);
}

template <class Body>
void CoreComponents::for_each_group(size_t leaf, LaneMask lanes, const Body& body) const {
  while (lanes != 0) {
    const LaneMask group = groups_[leaf * kLeafSize + std::countr_zero(lanes)];
    body(leaf * kLeafSize + std::countr_zero(group), group);
    lanes &= ~group;
  }
}

// Each query has the same lane in `batch` as in `leaf`.
void CoreComponents::load_leaf_queries(kd::QueryBatch& batch, size_t leaf) const {
  batch.clear();
  for (size_t lane = 0; std::cmp_less(lane, std::bit_width(core_masks_[leaf])); ++lane)
    batch.add_query(leaf * kLeafSize + lane, (core_masks_[leaf] & kd::get_lane_bit(lane)) != 0
                                                 ? reduced_radius_
                                                 : kd::kFinishedRadius);
}

void CoreComponents::group_leaf(kd::QueryBatch& batch, size_t leaf) {
  load_leaf_queries(batch, leaf);
  for (LaneMask remaining = core_masks_[leaf]; remaining != 0;) {
    LaneMask group = remaining & -remaining;
    remaining &= ~group;
    for (LaneMask frontier = group; frontier != 0 && remaining != 0;) {
      LaneMask matched_points = 0;
      kd::for_each_lane(batch.scan_leaf(leaf, frontier, remaining),
                        [&](size_t q) { matched_points |= batch.get_matches().masks[q]; });
      frontier = matched_points;
      group |= matched_points;
      remaining &= ~matched_points;
    }
    kd::for_each_lane(group, [&](size_t lane) { groups_[leaf * kLeafSize + lane] = group; });
  }
}

void CoreComponents::link_leaf(kd::QueryBatch& batch, size_t leaf) {
  load_leaf_queries(batch, leaf);
  // Another thread can make `roots` stale, which only causes a redundant scan.
  std::array<uint32_t, kLeafSize> roots{};
  uint32_t min_root = 0;
  const auto find_roots = [&] {
    min_root = kNoCores;
    for_each_group(leaf, core_masks_[leaf], [&](uint32_t representative, LaneMask group) {
      const uint32_t root = sets_.find(representative);
      min_root = std::min(min_root, root);
      if (roots[representative % kLeafSize] != root)
        kd::for_each_lane(group, [&](size_t lane) { roots[lane] = root; });
    });
  };
  find_roots();
  const auto match_root = [&](uint32_t root) {
    return tree_.get_kernels().find_equal_lanes(roots.data(), root);
  };

  const auto filter_queries = [&](KdTree::Node node, LaneMask active_queries) -> LaneMask {
    if (KdTree::get_first_leaf(node) >= leaf) return 0;
    const uint32_t node_representative = update_node_representative(node);
    if (node_representative == kNoCores) return 0;
    return node_representative == kMultipleComponents
               ? active_queries
               : active_queries & ~match_root(sets_.find(node_representative));
  };
  const auto link_groups = [&](size_t other_leaf, LaneMask active_queries, LaneMask point_mask) {
    if (active_queries == 0 || point_mask == 0) return;
    const LaneMask matched_queries = batch.scan_leaf(other_leaf, active_queries, point_mask);
    for_each_group(leaf, matched_queries, [&](uint32_t representative, LaneMask group) {
      LaneMask matched_points = 0;
      kd::for_each_lane(group & matched_queries,
                        [&](size_t q) { matched_points |= batch.get_matches().masks[q]; });
      for_each_group(other_leaf, matched_points, [&](uint32_t other_representative, LaneMask) {
        sets_.unite(representative, other_representative);
      });
    });
    if (matched_queries != 0) find_roots();
  };
  // In dense regions this single scan connects the leaf to all preceding leaves.
  if (leaf > 0) link_groups(leaf - 1, core_masks_[leaf] & -core_masks_[leaf], core_masks_[leaf - 1]);
  batch.visit_other_leaves(filter_queries, [&](size_t other_leaf, LaneMask active_queries) {
    // Most queries soon have min_root as their root, and need to scan only the points with another root.
    LaneMask disconnected_points = 0;
    for_each_group(other_leaf, core_masks_[other_leaf], [&](uint32_t representative, LaneMask group) {
      disconnected_points |= sets_.find(representative) != min_root ? group : 0;
    });
    const LaneMask min_root_queries = active_queries & match_root(min_root);
    link_groups(other_leaf, min_root_queries, disconnected_points);
    link_groups(other_leaf, active_queries & ~min_root_queries, core_masks_[other_leaf]);
  });

  for (KdTree::Node node{0, leaf};
       update_node_representative(node) != kMultipleComponents && node.level < tree_.get_root().level;)
    node = {node.level + 1, node.index / kFanout};
}

uint32_t CoreComponents::update_node_representative(KdTree::Node node) {
  const auto get_slot = [&](KdTree::Node slot_node) {
    return std::atomic_ref(node_representatives_[tree_.get_node_id(slot_node)]);
  };
  if (const uint32_t cached = get_slot(node).load(std::memory_order_relaxed); cached != kMultipleComponents)
    return cached;

  uint32_t node_representative = kNoCores;
  const auto is_same_component = [&](uint32_t representative) {
    if (representative == kNoCores || representative == kMultipleComponents)
      return representative == kNoCores;
    const uint32_t root = sets_.find(representative);
    if (node_representative == kNoCores) node_representative = root;
    return node_representative == root;
  };
  if (node.level == 0) {
    for (LaneMask remaining = core_masks_[node.index]; remaining != 0;) {
      const size_t representative = node.index * kLeafSize + std::countr_zero(remaining);
      if (!is_same_component(representative)) return kMultipleComponents;
      remaining &= ~groups_[representative];
    }
  } else {
    for (size_t c = 0; c < tree_.get_child_count(node); ++c) {
      if (!is_same_component(get_slot(KdTree::get_child(node, c)).load(std::memory_order_relaxed)))
        return kMultipleComponents;
    }
  }
  get_slot(node).store(node_representative, std::memory_order_relaxed);
  return node_representative;
}

}  // namespace pgc::density
