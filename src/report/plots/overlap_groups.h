// Finds the clusters that touch or overlap in a scatter plot. It uses the drawn points, so that a caption
// derived from the result agrees with the plot.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "report/plots/svg.h"

namespace pgc::report {

struct ScatterPoint {
  uint32_t row;
  uint32_t cluster_index;
  Position position = {};
};

// The connected components of the relation "touches", as ascending lists of cluster indices.
using OverlapGroups = std::vector<std::vector<uint32_t>>;

// Positions are in pixels. Noise, whose index is `cluster_count`, is ignored. The result is empty if there
// are more clusters than markers.
OverlapGroups find_overlap_groups(std::span<const ScatterPoint> points, size_t cluster_count);

}  // namespace pgc::report
