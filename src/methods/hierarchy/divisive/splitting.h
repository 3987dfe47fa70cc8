// The divisive strategies, and the driver that builds a merge tree from their splits.
#pragma once

#include <functional>
#include <span>

#include "distance/input.h"
#include "methods/capabilities/merge_tree.h"

namespace pgc::hierarchy {

// Threads may process different nodes concurrently, so the result for a node must depend only on that node
// and its ancestors.
class Splitter {
 public:
  // The height of a node with at least two `members`. Called once, before the node is split.
  virtual double compute_height(std::span<const uint32_t> members) = 0;
  // Reorders `members` so that the left child comes first, and returns its size.
  virtual size_t split(std::span<uint32_t> members) = 0;

 protected:
  ~Splitter() = default;
};

// Moves the selected `members` to the front, preserving the order of both groups, and returns their count.
size_t stable_partition(std::span<uint32_t> members, const std::function<bool(size_t index)>& is_selected);

// Splits nodes in descending order of height.
MergeTree build_divisive_tree(size_t point_count, Splitter& splitter, SplitLimit limit);
inline constexpr size_t kSplittingBytesPerPoint = 96;

// DIANA (Kaufman and Rousseeuw, 1990). The height of a node is its diameter. Splitting continues past
// limit.cluster_count unless the splits on the path to some node have evaluated more than
// `max_distance_count` distances.
MergeTree run_diana(InputView points, SplitLimit limit, double max_distance_count);
double get_max_distance_count(InputView points);
size_t estimate_diana_bytes(InputView points);
// The strength of the clustering structure, from 0 to 1; NaN if `tree` is incomplete or has height 0.
double compute_divisive_coefficient(const MergeTree& tree, InputView points);

// Bisecting k-means. The height of a node is sqrt(2 * sum of squared errors), which for two rows is their
// distance.
MergeTree run_bisecting_kmeans(const Points& points, SplitLimit limit);
size_t estimate_bisecting_bytes(const Points& points);

// Monothetic division. The height of a node is sqrt(2 * the decrease of the sum of squares by its split).
MergeTree run_monothetic_division(const Points& points, SplitLimit limit);
size_t estimate_monothetic_bytes(const Points& points);

}  // namespace pgc::hierarchy
