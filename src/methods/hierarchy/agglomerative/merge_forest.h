// The partial merge tree of an agglomerative algorithm.
#pragma once

#include "methods/hierarchy/agglomerative/linkage.h"

namespace pgc::hierarchy {

// A cluster that has not been merged into another.
struct ActiveCluster {
  uint32_t node = kNoNode;
  uint32_t size = 1;
  double weight = 1;
  // The mean squared distance from the points to the centroid, if the caller tracks it.
  double variance = 0;
};

struct MergeForest {
  MergeForest(size_t leaf_count, Linkage linkage_type)
      : point_count(leaf_count), linkage(linkage_type), coefficients(2 * leaf_count) {
    tree.merges.reserve(leaf_count - 1);
  }

  size_t active_count() const { return point_count - tree.merges.size(); }

  // `dissimilarity` is stored as the height. `squared_distance` is that between the centroids, or 0.
  ActiveCluster merge(const ActiveCluster& left, const ActiveCluster& right, double dissimilarity,
                      double squared_distance) {
    const double a = coefficients[left.node] = get_merge_coefficient(linkage, left.weight, right.weight);
    const double b = coefficients[right.node] = get_merge_coefficient(linkage, right.weight, left.weight);
    const auto node = static_cast<uint32_t>(point_count + tree.merges.size());
    tree.merges.push_back({left.node, right.node, std::max(0.0, dissimilarity)});
    return {node, left.size + right.size, left.weight + right.weight,
            a * left.variance + b * right.variance + a * b * squared_distance};
  }

  size_t point_count;
  Linkage linkage;
  MergeTree tree;
  // For each merged node, its coefficient in the parent node (see get_merge_coefficient).
  Buffer<double> coefficients;
};

}  // namespace pgc::hierarchy
