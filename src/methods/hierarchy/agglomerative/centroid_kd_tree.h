// An updatable k-d tree over cluster centroids. It has the layout of KdTree, but a search divides each
// squared distance by the sum of the two inverse weights, and merges move and remove centroids.
#pragma once

#include <vector>

#include "methods/hierarchy/agglomerative/level_frequencies.h"
#include "methods/hierarchy/nearest_cluster.h"
#include "neighbors/kd_tree/quantized_leaves.h"

namespace pgc::hierarchy {

class CentroidKdTree {
 public:
  static size_t estimate_bytes(size_t centroid_count, size_t dims) {
    return (centroid_count + 64) * (dims + 1) * 9 + kd::QuantizedLeaves::estimate_bytes(centroid_count, dims);
  }

  CentroidKdTree() = default;
  // Slot s gets the first `numeric_dims` values of centroids[order[s]], and inverse_weights[s]. `frequencies`
  // is indexed by slot, or null without categorical features; merge() modifies it.
  CentroidKdTree(const Matrix& centroids, size_t numeric_dims, std::span<const uint32_t> order,
                 std::span<const double> inverse_weights, LevelFrequencies* frequencies);

  // The coordinates are the numeric dimensions, followed by the sketch of the level frequencies.
  size_t get_numeric_dims() const { return numeric_dims_; }
  size_t get_dims() const { return dims_; }
  size_t leaf_count() const { return levels_[0].node_count; }
  // Writes the numeric coordinates of `slot` to `out`, followed by the mode of each category.
  void copy_centroid(size_t slot, double* out) const;

  // For each lane of `active_queries`, which must be an active slot of `leaf`, sets out[lane] to the other
  // slot that minimizes the squared distance divided by the sum of the two inverse weights.
  void find_nearest(size_t leaf, kd::LaneMask active_queries, NearestCluster* out) const;

  // Sets target += coefficient * (source - target) and clears `source`. Searches are invalid until the
  // bounding boxes are updated.
  void merge(size_t target, size_t source, double coefficient, double inverse_weight);
  void update_ancestor_boxes(size_t slot);
  void update_all_boxes();

  // For the kernels. A leaf stores kLeafSize values of each coordinate, then of the inverse weight; a cleared
  // slot has infinite coordinates. A node stores, for its children, kFanout minima and kFanout maxima of each
  // coordinate, then their maximum inverse weights.
  const double* get_leaf(size_t index) const { return &leaves_[index * (dims_ + 1) * kd::kLeafSize]; }
  const double* get_node(size_t level, size_t index) const { return &nodes_[get_node_offset(level, index)]; }
  size_t get_root_level() const { return levels_.size() - 1; }
  const kd::QuantizedLeaves& get_prefilter() const { return prefilter_; }
  const LevelFrequencies* get_frequencies() const { return frequencies_; }

 private:
  struct TreeLevel {
    size_t first_node;
    size_t node_count;
  };

  size_t get_node_offset(size_t level, size_t index) const {
    return (levels_[level].first_node + index) * (2 * dims_ + 1) * kd::kFanout;
  }
  size_t get_slot_offset(size_t slot) const {
    return slot / kd::kLeafSize * (dims_ + 1) * kd::kLeafSize + slot % kd::kLeafSize;
  }
  void clear_slot(size_t slot);
  void update_box(size_t level, size_t index);

  size_t numeric_dims_ = 0;
  size_t dims_ = 0;
  LevelFrequencies* frequencies_ = nullptr;
  std::vector<TreeLevel> levels_;
  Buffer<double> leaves_;
  Buffer<double> nodes_;
  kd::QuantizedLeaves prefilter_;
};

}  // namespace pgc::hierarchy
