// Batched all-points search of a k-d tree. Up to kLeafSize nearby points of the tree traverse it together, so
// each node is loaded and tested once per batch.
#pragma once

#include <atomic>

#include "neighbors/kd_tree/kd_tree.h"

namespace pgc::kd {

// The radius of a query that is finished.
inline constexpr double kFinishedRadius = -1;

// The maximum radius that excludes `reduced_distance`.
inline double get_exclusive_radius(double reduced_distance) {
  return reduced_distance > 0 ? std::bit_cast<double>(std::bit_cast<uint64_t>(reduced_distance) - 1)
                              : kFinishedRadius;
}

class QueryBatch {
 public:
  explicit QueryBatch(const KdTree& tree) : tree_(tree), box_(2 * tree.get_space().dims()) {
    queries_.stride = kLeafSize;
  }

  size_t size() const { return size_; }
  LaneMask get_all_queries() const { return get_first_lanes(size_); }
  void clear() {
    size_ = 0;
    quantized_.words = nullptr;
    skip_bounds_count_ = 0;
  }
  // `tree_index` must ascend from call to call.
  void add_query(size_t tree_index, double radius) {
    tree_indices_[size_] = tree_index;
    queries_.points[size_] = tree_.get_coords(tree_index);
    queries_.radii[size_++] = radius;
  }
  uint32_t get_tree_index(size_t query) const { return tree_indices_[query]; }
  // A search may reduce the radius at any time.
  double& get_radius(size_t query) { return queries_.radii[query]; }

  // Sets the bits of the points of `queries` in `leaf_masks`, which is indexed by leaf.
  void mark_points(LaneMask queries, Buffer<LaneMask>& leaf_masks) const;

  // Adds each of `tree_indices` whose get_initial_radius(tree_index) is not kFinishedRadius, and calls
  // search() for each full batch and for the remainder.
  template <class GetInitialRadius, class Search>
  void for_each_full_batch(IndexRange tree_indices, const GetInitialRadius& get_initial_radius,
                           const Search& search) {
    for_each_index(tree_indices, 16, [&](size_t tree_index) {
      if (const double radius = get_initial_radius(tree_index); radius >= 0) add_query(tree_index, radius);
      if (size_ == kLeafSize || (tree_index + 1 == tree_indices.end && size_ > 0)) {
        search();
        clear();
      }
    });
  }

  // Returns the queries that have a point of `point_mask` in `leaf` within their radius. get_matches() has
  // the points.
  LaneMask scan_leaf(size_t leaf, LaneMask active_queries, LaneMask point_mask = kAllLanes);
  const LeafMatches& get_matches() const { return matches_; }

  // Calls visit(leaf, queries) for the leaves that contain the queries.
  template <class Visit>
  void visit_own_leaves(const Visit& visit) {
    for (size_t first = 0, end = 0; first < size_; first = end) {
      while (end < size_ && tree_indices_[end] / kLeafSize == tree_indices_[first] / kLeafSize) ++end;
      visit(tree_indices_[first] / kLeafSize, get_first_lanes(end) & ~get_first_lanes(first));
    }
  }

  // Calls visit(leaf, queries) for every other leaf within their radii, nearest first. filter_node(node,
  // queries) returns the subset of `queries` that must search `node`.
  template <class NodeFilter, class Visit>
  void visit_other_leaves(const NodeFilter& filter_node, const Visit& visit) {
    if (const LaneMask active_queries = begin_descent(); active_queries != 0)
      search_subtree(tree_.get_root(), active_queries, filter_node, visit);
  }

  template <class Visit>
  void visit_all_leaves(const Visit& visit) {
    visit_own_leaves(visit);
    visit_other_leaves([](KdTree::Node, LaneMask active_queries) { return active_queries; }, visit);
  }

 private:
  // Returns the unfinished queries, and computes their bounding box.
  LaneMask begin_descent();
  // Returns the children of `node` within max_radius_ of the bounding box.
  LaneMask find_children_in_radius(KdTree::Node node) const;
  LaneMask get_queries_in_leaf(size_t leaf) const;
  LaneMask filter_unfinished(LaneMask queries) const;
  // In high dimensions box tests often prune nothing. The leaves of the next few nodes are then scanned
  // without them.
  bool is_high_dimensional() const { return tree_.get_space().dims() >= 12; }
  void update_pruning_statistics(KdTree::Node node, LaneMask active_queries, const ChildBounds& child_bounds);

  // The recursion depth is the height of the tree, which is less than 10.
  template <class NodeFilter, class Visit>
  void search_subtree(KdTree::Node node, LaneMask active_queries, const NodeFilter& filter_node,
                      const Visit& visit) {
    std::array<LaneMask, kFanout> child_queries;
    LaneMask children = 0;
    LaneMask all_child_queries = 0;
    const bool skip_bounds = node.level == 1 && skip_bounds_count_ > 0;
    for_each_lane(skip_bounds ? get_first_lanes(tree_.get_child_count(node)) : find_children_in_radius(node),
                  [&](size_t c) {
                    const KdTree::Node child = KdTree::get_child(node, c);
                    const LaneMask external_queries = child.level == 0
                                                          ? active_queries & ~get_queries_in_leaf(child.index)
                                                          : active_queries;
                    child_queries[c] = external_queries == 0 ? 0 : filter_node(child, external_queries);
                    children |= LaneMask{child_queries[c] != 0} << c;
                    all_child_queries |= child_queries[c];
                  });
    poller_.add_cost(tree_.get_scan_cost() * kFanout);
    if (children == 0) return;
    if (skip_bounds) {
      --skip_bounds_count_;
      for_each_lane(children, [&](size_t c) {
        if (const LaneMask remaining_queries = filter_unfinished(child_queries[c]); remaining_queries != 0)
          visit(KdTree::get_child(node, c).index, remaining_queries);
      });
      return;
    }
    if (node.level > 1 && (children & (children - 1)) == 0)
      return search_subtree(KdTree::get_child(node, std::countr_zero(children)), all_child_queries,
                            filter_node, visit);

    ChildBounds child_bounds;
    tree_.get_kernels().compute_child_bounds(tree_.get_space(), queries_, all_child_queries,
                                             tree_.get_child_boxes(node), child_bounds);
    if (node.level == 1 && is_high_dimensional())
      update_pruning_statistics(node, all_child_queries, child_bounds);
    for_each_lane(children, [&](size_t c) {
      child_queries[c] &= child_bounds.queries[c];
      children ^= LaneMask{child_queries[c] == 0} << c;
    });
    while (children != 0) {
      size_t c = std::countr_zero(children);
      for_each_lane(children,
                    [&](size_t other) { c = child_bounds.sums[other] < child_bounds.sums[c] ? other : c; });
      children &= ~get_lane_bit(c);
      LaneMask remaining_queries = 0;
      for_each_lane(child_queries[c], [&](size_t q) {
        remaining_queries |= LaneMask{child_bounds.bounds[q][c] <= queries_.radii[q]} << q;
      });
      if (remaining_queries == 0) continue;
      if (node.level == 1) {
        visit(KdTree::get_child(node, c).index, remaining_queries);
      } else {
        search_subtree(KdTree::get_child(node, c), remaining_queries, filter_node, visit);
      }
    }
  }

  const KdTree& tree_;
  size_t size_ = 0;
  std::array<uint32_t, kLeafSize> tree_indices_;
  std::array<uint32_t, kLeafSize> own_leaves_{};
  Queries queries_;
  LeafMatches matches_;
  Buffer<double> box_;  // Minimum coordinates, then maximum coordinates.
  double max_radius_ = 0;
  size_t skip_bounds_count_ = 0;
  QuantizedQueries quantized_;
  InterruptPoller poller_;
};

// The interval of the progress of `phase` to which the searched fraction of the points is mapped.
struct ProgressRange {
  ProgressPhase& phase;
  double start_fraction = 0;
  double end_fraction = 1;
};

// Calls task(range of tree indices, QueryBatch&) in parallel for chunks of complete leaves.
template <class Task>
void for_each_chunk(const KdTree& tree, ProgressRange progress, const Task& task) {
  // Chunks are large, so that batches fill even if few points are queries.
  const size_t max_chunk_count = std::clamp<size_t>(tree.size() / 1024, 4, 256);
  const ChunkPartition chunks(tree.size(), 2 * tree.get_scan_cost(), max_chunk_count, kLeafSize);
  std::atomic<size_t> completed_count{0};
  run_parallel_tasks(chunks.size(), [&](size_t s) {
    QueryBatch batch(tree);
    task(chunks[s], batch);
    const double fraction = static_cast<double>(++completed_count) / static_cast<double>(chunks.size());
    progress.phase.set_progress(progress.start_fraction +
                                fraction * (progress.end_fraction - progress.start_fraction));
  });
}

// Calls search(QueryBatch&) in parallel for batches of all points. get_initial_radius(tree_index) may return
// kFinishedRadius to skip a point.
template <class GetInitialRadius, class Search>
void for_each_batch(const KdTree& tree, ProgressRange progress, const GetInitialRadius& get_initial_radius,
                    const Search& search) {
  for_each_chunk(tree, progress, [&](IndexRange tree_indices, QueryBatch& batch) {
    batch.for_each_full_batch(tree_indices, get_initial_radius, [&] { search(batch); });
  });
}

}  // namespace pgc::kd
