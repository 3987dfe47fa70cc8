// Expands a merge tree over unique points to the rows that they represent.
#pragma once

#include <array>
#include <compare>
#include <functional>
#include <span>

#include "methods/capabilities/merge_tree.h"

namespace pgc {

struct RowMerge {
  // A row index, or the zero-based index of an earlier merge.
  struct Child {
    uint32_t index;
    bool is_row;
  };

  // A row precedes a merge; two rows are ordered by key, and two merges by index.
  std::array<Child, 2> children;
  double height;
  double weight;
};

// The rows of each point merge first, at height 0, in key order. Rows without a point are omitted.
Buffer<RowMerge> expand_merges_to_rows(
    const MergeTree& tree, std::span<const uint32_t> row_to_point, std::span<const double> weights,
    const std::function<std::strong_ordering(size_t, size_t)>& compare_keys);

}  // namespace pgc
