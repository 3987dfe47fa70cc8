// Exact k-nearest-neighbor search for all points, and weighted core distances (Campello, Moulavi and Sander,
// 2013) with parameter `min_weight`.
#pragma once

#include "distance/input.h"
#include "neighbors/kd_tree/batch_search.h"

namespace pgc {

// The minimum sum that counts as `weight` despite rounding: ten rows of weight 0.1 must total 1.
constexpr double get_weight_threshold(double weight) { return weight * (1 - 1e-12); }
bool has_total_weight(const Buffer<double>& weights, double weight);

// The core distance of a point is the minimum reduced distance within which the weights, including its own,
// total `min_weight`; it is infinite if they never do. The result is indexed by point. If `is_selected` is
// not empty, only the elements of selected points are valid.
Buffer<double> compute_core_distances(InputView points, double min_weight,
                                      const Buffer<bool>& is_selected = {});

// The nearest neighbors of a point, including itself, by ascending distance. Unused slots have infinite
// distances.
struct NeighborList {
  static constexpr size_t kLength = kd::TopKLists::kMinLength;

  std::array<double, kLength> reduced_distances;
  std::array<uint32_t, kLength> tree_indices;
};

// Indexed by tree index.
struct KnnResult {
  Buffer<NeighborList> lists;
  Buffer<double> core_distances;  // Empty if min_weight is 0.
};

// `weights` is indexed by point.
KnnResult find_nearest_neighbors(const KdTree& tree, const Buffer<double>& weights, double min_weight,
                                 kd::ProgressRange progress);

}  // namespace pgc
