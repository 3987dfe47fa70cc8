// Calibrates a FastScanIndex on a sample, and builds the neighbor graph with it if that is cheaper than
// probing the cells of a CellIndex.
#pragma once

#include <optional>

#include "neighbors/graph/cell_index.h"

namespace pgc::ivf {

// A list of `neighbor_count` candidates for each point of `index`. Empty if the fast scan cannot reach the
// recall, or costs more than probing `probe_count` cells for each point.
std::optional<CandidateLists> find_candidates_by_fast_scan(const CellIndex& index, size_t neighbor_count,
                                                           size_t probe_count);

// Its peak memory, without the result.
size_t estimate_fast_scan_bytes(size_t point_count, const MetricSpace& space);

}  // namespace pgc::ivf
