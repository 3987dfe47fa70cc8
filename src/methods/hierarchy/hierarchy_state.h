// The fitted state of a hierarchical method: the points, their merge tree and the position of the cut.
#pragma once

#include "methods/capabilities/split_tree.h"
#include "methods/capabilities/stored_hierarchy.h"
#include "neighbors/nearest_neighbor_classifier.h"

namespace pgc::hierarchy {

class HierarchyState : public FittedState, public StoredHierarchy {
 public:
  static size_t estimate_bytes(InputView points) { return points.size() * (8 * points.dims() + 48); }

  HierarchyState(std::shared_ptr<const Hierarchy> hierarchy, size_t merge_count, const Points& points,
                 std::span<const int32_t> labels, const Dataset& dataset);
  HierarchyState(JsonView saved, const Encoding& encoding);

  size_t get_component_count() const override { return hierarchy_->tree.point_count() - merge_count_; }
  size_t estimate_predict_cost() const override {
    return split_tree_ ? 16 + 32 * split_tree_->get_depth() : classifier_.estimate_query_cost();
  }
  int32_t predict_label(const double* point) const override;
  void predict_labels(const Matrix& points, IndexRange range, int32_t* labels) const override;
  size_t estimate_batch_cost() const override {
    return split_tree_ ? estimate_predict_cost() : classifier_.estimate_batch_cost();
  }
  bool has_batch_prediction() const override { return !split_tree_ && classifier_.has_batch_search(); }
  Json save() const override;

  const NearestNeighborClassifier* get_stored_rows() const override {
    return split_tree_ ? nullptr : &classifier_;
  }
  const StoredHierarchy* get_stored_hierarchy() const override { return this; }
  std::shared_ptr<const Hierarchy> get_hierarchy() const override { return hierarchy_; }
  const SplitTree* get_split_tree() const override { return split_tree_ ? &*split_tree_ : nullptr; }
  Dataset restore_dataset(const Encoding& encoding) const override;

  // Per cluster, the means of the numeric dimensions, followed by the mode of each category.
  const Matrix& get_centers() const { return centers_; }
  // The distance to the center of `component`; NaN for noise.
  double compute_distance(const double* point, int32_t component) const override;

 private:
  void describe_clusters(std::span<const int32_t> labels, const Encoding& encoding);

  std::shared_ptr<const Hierarchy> hierarchy_;
  size_t merge_count_;
  NearestNeighborClassifier classifier_;
  Buffer<double> weights_;
  Buffer<ValueRange> ranges_;
  Buffer<uint8_t> significand_bits_;
  Matrix centers_;
  std::optional<SplitTree> split_tree_;
};

}  // namespace pgc::hierarchy
