// Matches clusters by their centers where there is no overlap to match by: a retired cluster that has
// returned, and a soft cluster without rows.
#pragma once

#include "model/model.h"

namespace pgc {

// Returns the current or retired cluster of `previous` that each of `clusters` continues, or null.
// `overlap_matches` holds an index into the clusters of `previous`, or kUnmatched. Unless `has_same_rows` is
// set for it, such a match is overridden by a retired cluster that is closer.
Buffer<const Cluster*> match_positions(const std::vector<Cluster>& clusters, const Encoding& encoding,
                                       const Model& previous, std::span<const int32_t> overlap_matches,
                                       std::span<const bool> has_same_rows);

}  // namespace pgc
