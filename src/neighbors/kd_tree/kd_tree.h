// A k-d tree (Bentley, 1975) for every MetricSpace, with kLeafSize points per leaf and kFanout children per
// node. Points are sorted into k-d order and divided into full leaves, and each node stores the bounding
// boxes of its children, so every search step is a SIMD operation. If the boxes prune nothing, as in high
// dimensions, a search degrades to a linear scan of the leaves.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "distance/points.h"
#include "neighbors/kd_tree/quantized_leaves.h"
#include "runtime/parallel.h"

namespace pgc {

struct NeighborRow;

class KdTree {
 public:
  // Level 0 is the leaves. The children of a node start at index * kFanout in the level below.
  struct Node {
    size_t level;
    size_t index;
  };
  struct NearestPoint {
    uint32_t point_index;
    double reduced_distance;
    // With missing values, distance 0 does not imply this.
    bool is_equal;
  };
  // For a tree whose distances are only lower bounds of the true ones.
  class MatchFilter {
   public:
    // Returns those `lanes` of `leaf` that match the point at `tree_index`, and stores their true distances.
    virtual kd::LaneMask filter_matches(size_t tree_index, size_t leaf, kd::LaneMask lanes,
                                        double* reduced_distances) const = 0;
    // Estimated CPU cycles for each lane.
    virtual size_t estimate_match_cost() const = 0;

   protected:
    ~MatchFilter() = default;
  };

  // Copies `coords` and `space`.
  KdTree(const Matrix& coords, const MetricSpace& space);
  explicit KdTree(const Points& points) : KdTree(points.coords, points.space) {}

  // Peak memory during construction.
  static size_t estimate_bytes(size_t point_count, const MetricSpace& space);
  // Estimated CPU cycles of one find_nearest() call.
  static size_t estimate_query_cost(size_t point_count, const MetricSpace& space);

  // The nearest point whose reduced distance is at most `radius`. Ties go to an equal point, then to the
  // lowest point index.
  std::optional<NearestPoint> find_nearest(const double* point,
                                           double radius = std::numeric_limits<double>::infinity()) const;
  // Fills `row`, whose length is at most size(), with the points nearest to `point`.
  void find_neighbors(const double* point, const NeighborRow& row) const;

  // The remaining members support searches from the tree's own points: see neighbors/kd_tree/batch_search.h.

  size_t size() const { return order_.size(); }
  const MetricSpace& get_space() const { return space_; }
  const kd::Kernels& get_kernels() const { return kernels_; }
  // Empty for spaces in which quantization does not speed up searches.
  const kd::QuantizedLeaves& get_quantized_leaves() const { return quantized_leaves_; }
  // Applied by QueryBatch::scan_leaf. Null by default.
  const MatchFilter* get_match_filter() const { return match_filter_; }
  void set_match_filter(const MatchFilter* filter) { match_filter_ = filter; }
  // Estimated CPU cycles to compute the distances from one query to one leaf.
  size_t get_scan_cost() const { return scan_cost_; }

  // The tree index of a point is its position in k-d order: leaf * kLeafSize + lane.
  uint32_t get_point_index(size_t tree_index) const { return order_[tree_index]; }
  template <class T>
  Buffer<T> to_tree_order(const Buffer<T>& input_values) const;
  template <class T>
  Buffer<T> to_input_order(const Buffer<T>& tree_values) const;

  size_t get_leaf_count() const { return (size() + kd::kLeafSize - 1) / kd::kLeafSize; }
  kd::LaneMask get_leaf_lanes(size_t leaf) const {
    return kd::get_first_lanes(size() - leaf * kd::kLeafSize);
  }
  const double* get_leaf(size_t index) const { return &columns_[index * dims_ * kd::kLeafSize]; }
  // The coordinates have stride kLeafSize.
  const double* get_coords(size_t tree_index) const {
    return get_leaf(tree_index / kd::kLeafSize) + tree_index % kd::kLeafSize;
  }

  // The root is never a leaf.
  Node get_root() const { return {levels_.size() - 1, 0}; }
  size_t get_level_node_count(size_t level) const { return levels_[level].count; }
  size_t get_child_count(Node node) const {
    return std::min(kd::kFanout, get_level_node_count(node.level - 1) - node.index * kd::kFanout);
  }
  static Node get_child(Node node, size_t child) {
    return {node.level - 1, node.index * kd::kFanout + child};
  }
  static size_t get_first_leaf(Node node) {
    return node.index << (node.level * std::countr_zero(kd::kFanout));
  }
  const double* get_child_boxes(Node node) const { return &boxes_[get_boxes_offset(node)]; }
  // Node ids are consecutive from 0, leaves first.
  size_t get_node_id(Node node) const { return levels_[node.level].first + node.index; }
  size_t get_node_count() const { return get_node_id(get_root()) + 1; }

 private:
  struct Level {
    size_t first;
    size_t count;
  };

  size_t get_boxes_offset(Node node) const {
    return (get_node_id(node) - get_leaf_count()) * dims_ * 2 * kd::kFanout;
  }
  void fill_leaves(const Matrix& coords);
  void fill_boxes(Node node);

  MetricSpace space_;
  size_t dims_;
  kd::Kernels kernels_;
  size_t scan_cost_;
  Buffer<uint32_t> order_;
  Buffer<double> columns_;
  Buffer<double> boxes_;
  std::vector<Level> levels_;
  kd::QuantizedLeaves quantized_leaves_;
  const MatchFilter* match_filter_ = nullptr;
};

template <class T>
Buffer<T> KdTree::to_tree_order(const Buffer<T>& input_values) const {
  Buffer<T> values(size());
  parallel_for(size(), 8, [&](size_t tree_index) { values[tree_index] = input_values[order_[tree_index]]; });
  return values;
}

template <class T>
Buffer<T> KdTree::to_input_order(const Buffer<T>& tree_values) const {
  Buffer<T> values(size());
  parallel_for(size(), 8, [&](size_t tree_index) { values[order_[tree_index]] = tree_values[tree_index]; });
  return values;
}

}  // namespace pgc
