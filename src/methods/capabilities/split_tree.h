// The splits of a monothetic hierarchy above its cut: a decision tree whose leaves are the clusters.
#pragma once

#include <vector>

#include "methods/capabilities/merge_tree.h"
#include "preprocessing/encoding.h"

namespace pgc {

struct Split {
  bool selects_left(const double* point) const {
    return levels.empty() ? point[dim] <= coordinate : std::ranges::binary_search(levels, point[dim]);
  }

  uint32_t dim = 0;
  // For a numeric feature, the threshold as a coordinate and in the data's units.
  double coordinate = 0;
  double value = 0;
  // For a category, the levels of the left child, in ascending order. Unseen levels select the right one.
  Buffer<double> levels = {};
  // A node below SplitTree::get_leaf_count() is a component, and the others are the splits.
  uint32_t left = 0;
  uint32_t right = 0;
};

// Throws unless each coordinate is a monotone function of one feature, or its level.
void validate_split_features(const Encoding& encoding);

class SplitTree {
 public:
  // Derives each split of `tree` after `merge_count` merges from the points that it separates, so a model
  // need not store it. `labels` is that cut. Throws if no single feature separates the children of a split.
  SplitTree(const MergeTree& tree, size_t merge_count, const Matrix& coords, std::span<const int32_t> labels,
            const Encoding& encoding);

  size_t get_leaf_count() const { return splits_.size() + 1; }
  // A split follows its children.
  uint32_t get_root() const { return 2 * splits_.size(); }
  bool is_leaf(uint32_t node) const { return node < get_leaf_count(); }
  const Split& get_split(uint32_t node) const { return splits_[node - get_leaf_count()]; }
  // kNoNode for the root.
  uint32_t get_parent(uint32_t node) const { return parents_[node]; }
  size_t get_depth() const { return depth_; }

  int32_t find_leaf(const double* point) const {
    uint32_t node = get_root();
    while (!is_leaf(node))
      node = get_split(node).selects_left(point) ? get_split(node).left : get_split(node).right;
    return static_cast<int32_t>(node);
  }

 private:
  MemoryReservation memory_;
  std::vector<Split> splits_;
  Buffer<uint32_t> parents_;
  size_t depth_ = 0;
};

}  // namespace pgc
