// A merge tree (dendrogram) over points, and its cuts.
#pragma once

#include <cstdint>
#include <limits>

#include "runtime/buffer.h"

namespace pgc {

// As in SciPy's linkage matrix, node i is point i, and node point_count() + s is the result of merge s.
inline constexpr uint32_t kNoNode = std::numeric_limits<uint32_t>::max();

struct Merge {
  uint32_t left;
  uint32_t right;
  double height;
};

struct MergeTree {
  // In merge order. Under centroid and median linkage, heights can decrease (inversions).
  Buffer<Merge> merges;
  // In an incomplete divisive tree, the number of leading merges that only join the points of its unsplit
  // nodes, each at or below the height of its node. A cut among these merges is invalid.
  size_t placeholder_merge_count = 0;

  size_t point_count() const { return merges.size() + 1; }
  size_t node_count() const { return 2 * merges.size() + 1; }
  uint32_t get_root() const { return node_count() - 1; }
  bool is_point(uint32_t node) const { return node < point_count(); }
  const Merge& get_merge(uint32_t node) const { return merges[node - point_count()]; }

  // The number of merges before the first one above `height`.
  size_t count_merges_up_to(double height) const;
  // The minimum height whose cut applies exactly `merge_count` merges; NaN if there is none.
  double compute_cut_height(size_t merge_count) const;
  // The cluster of each point after `merge_count` merges, from 0 to point_count() - merge_count - 1.
  Buffer<int32_t> cut_at_merge_count(size_t merge_count) const;
  // The point count of each node.
  Buffer<uint32_t> compute_node_sizes() const;
  // For each node, the index of its first point in dendrogram order, in which the points of every node are
  // contiguous.
  Buffer<uint32_t> get_leaf_offsets() const;

  // Sorts `merges` by height; each merge must already follow its two children. A height below that of a
  // child, even by rounding error, is increased to the child's height.
  void sort_by_height();
};

// Where a divisive method may stop: at `cluster_count` clusters, or otherwise at `height`. The default is a
// complete tree.
struct SplitLimit {
  size_t cluster_count = std::numeric_limits<size_t>::max();
  double height = -1;
};

}  // namespace pgc
