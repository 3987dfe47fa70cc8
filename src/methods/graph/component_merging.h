// Combines the components of a disconnected neighbor graph, about which its eigenvectors say nothing. The
// distance of two groups is the smallest between samples of their points. Without `has_distances`, only their
// weights count.
#pragma once

#include "distance/input.h"

namespace pgc::graph {

// Merging takes cubic time in the number of groups.
inline constexpr size_t kMaxMergedGroupCount = 256;

// In both functions, `labels` is indexed by point, and is less than `group_count` or negative for no group.

// Merges groups until `k` remain, by Ward's cost. The remaining labels are not consecutive.
void merge_groups(InputView points, bool has_distances, size_t group_count, size_t k,
                  std::span<int32_t> labels);

// Gives each component that has no group the label of the nearest group, or else of the heaviest.
void attach_components(InputView points, bool has_distances, std::span<const int32_t> components,
                       size_t group_count, std::span<int32_t> labels);

}  // namespace pgc::graph
