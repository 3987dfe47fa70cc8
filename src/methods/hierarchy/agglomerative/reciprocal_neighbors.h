// Reciprocal nearest-neighbor merging (Sumengen et al., 2021, arXiv 2106.04727) for complete, average and
// weighted linkage. It performs most merges without evaluating most pairs.
#pragma once

#include "methods/hierarchy/agglomerative/merge_forest.h"

namespace pgc::hierarchy {

bool can_merge_reciprocal(InputView points, Linkage linkage);
size_t estimate_reciprocal_merge_bytes(const Points& points);

// Merges reciprocal nearest neighbors until at most `target_cluster_count` clusters remain or the rounds
// become inefficient. The merges are not sorted by height. `active` is in ascending order of node.
void merge_reciprocal_neighbors(const Points& points, MergeForest& forest, Buffer<ActiveCluster>& active,
                                size_t target_cluster_count);

}  // namespace pgc::hierarchy
