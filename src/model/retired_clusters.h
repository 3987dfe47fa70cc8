// The signatures by which a later fit recognizes a cluster that has disappeared, and restores its number.
#pragma once

#include "model/model.h"

namespace pgc {

inline constexpr size_t kMaxRetiredClusterCount = 256;

// The retired clusters of the model that has `encoding` and `clusters` and succeeds `previous`: those of
// `previous` that have not returned, and each of its clusters whose number is now unused or denotes another
// region. Unused numbers come first, named before unnamed, and then the most recent.
//
// A signature outlives the rows that it describes. Its center is therefore rounded, and a cluster of only a
// few rows has none.
std::vector<Cluster> collect_retired_clusters(const Model& previous, const Encoding& encoding,
                                              const std::vector<Cluster>& clusters);

}  // namespace pgc
