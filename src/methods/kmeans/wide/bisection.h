// Splits one cluster in two by one pass of online k-means (MacQueen, 1967).
#pragma once

#include "methods/kmeans/wide/running_clusters.h"
#include "preprocessing/coreset.h"

namespace pgc::kmeans {

// `members` are at least two indices into `sample`. Fills the empty clusters `first_half` and `first_half +
// 1` of `halves`, neither of which stays empty, and sets is_second[member] for each member.
void bisect_cluster(const WeightedIndices& sample, std::span<const uint32_t> members, uint64_t seed,
                    RunningClusters& halves, size_t first_half, std::span<bool> is_second);

}  // namespace pgc::kmeans
