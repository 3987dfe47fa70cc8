// A horizontal dendrogram with the leaves on the left.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "methods/capabilities/merge_tree.h"

namespace pgc::report {

struct Dendrogram {
  const MergeTree& tree;
  // The number of merges below the cut.
  size_t merge_count = 0;
  // The height of the cut line. NaN selects the midpoint between the last merge below the cut and the next.
  double cut_height = 0;
  // Per point: the cluster number and the weight.
  std::span<const int32_t> cluster_numbers;
  std::span<const double> weights;
  // Returns the name of a row at `point`, with its duplicate count if `include_duplicates`. Empty if rows
  // have no names.
  std::function<std::string(uint32_t point, bool include_duplicates)> get_point_name;
  std::string height_title;
};

// If the tree has more than `max_leaves` leaves, the lowest subtrees are collapsed to one leaf each.
std::string plot_dendrogram(const Dendrogram& dendrogram, size_t max_leaves);

}  // namespace pgc::report
