// Reference implementations written from the definitions, and the trees to compare with them.
#pragma once

#include <string>
#include <vector>

#include "methods/hierarchy/hierarchical.h"
#include "pipeline/row_merges.h"
#include "support.h"

namespace pgc::hierarchy {

using DistanceRows = std::vector<std::vector<double>>;

struct BuiltTree {
  std::shared_ptr<const Hierarchy> hierarchy;
  Buffer<RowMerge> merges;
  // Between rows.
  DistanceRows distances;
};

// The complete tree over the rows. With `as_pairs` the method gets only their distances.
BuiltTree build_test_tree(const Matrix& rows, const std::string& options, bool as_pairs = false);
// The rows under each side of a merge.
std::vector<std::array<std::vector<size_t>, 2>> collect_merge_children(const Buffer<RowMerge>& merges);

// Makes the merges on a full matrix by the recurrence of Lance and Williams. Says which one first has the
// wrong height or is not among the closest pairs, if any does.
std::string find_merge_error(const BuiltTree& built_tree, std::string_view linkage, double beta = -0.25);
// The same for DIANA, on distances without ties.
std::string find_split_error(const BuiltTree& built_tree);
double compute_reference_cophenetic_correlation(const BuiltTree& built_tree);

}  // namespace pgc::hierarchy
