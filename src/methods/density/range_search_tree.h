// The k-d tree of DBSCAN's range searches. In many Euclidean dimensions it holds the projections of the
// points on their leading principal components. Their distances are lower bounds, so only the matches of a
// search need the full distance, and the result is exact.
#pragma once

#include <memory>

#include "distance/input.h"
#include "neighbors/kd_tree/kd_tree.h"

namespace pgc::density {

// Whether a sample of `points` suggests that a projection speeds up searches with `reduced_radius`.
bool is_projection_faster(InputView points, double reduced_radius);

class RangeSearchTree final : private KdTree::MatchFilter {
 public:
  // `points` are dense or compact, and must outlive this object.
  RangeSearchTree(InputView points, double reduced_radius);
  RangeSearchTree(const RangeSearchTree&) = delete;
  RangeSearchTree& operator=(const RangeSearchTree&) = delete;
  ~RangeSearchTree() = default;

  // Assumes that compact points are projected.
  static size_t estimate_bytes(InputView points);

  const KdTree& get_tree() const { return *tree_; }
  // The radius of a query that finds every point within `reduced_distance`. The matches have their full
  // distances, which are at most the radius of the constructor.
  double to_query_radius(double reduced_distance) const;

 private:
  bool try_projection();
  kd::LaneMask filter_matches(size_t tree_index, size_t leaf, kd::LaneMask lanes,
                              double* reduced_distances) const override;
  size_t estimate_match_cost() const override { return 8 * points_.dims(); }

  InputView points_;
  double reduced_radius_;
  std::unique_ptr<KdTree> tree_;
  // A projected distance is at most max_gain_ * the full distance + max_error_.
  double max_gain_ = 1;
  double max_error_ = 0;
};

}  // namespace pgc::density
