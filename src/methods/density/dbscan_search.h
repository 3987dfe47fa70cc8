// Exact DBSCAN (Ester, Kriegel, Sander and Xu, 1996) without stored neighbor lists. Parameters:
// reduced_radius (eps as a reduced distance) and min_points.
#pragma once

#include "distance/input.h"

namespace pgc::density {

// All buffers are indexed by point.
struct DbscanResult {
  size_t cluster_count = 0;
  // A zero-based cluster index, or kNoise. A border point has the label of its nearest core point; ties
  // resolve to the lowest point index.
  Buffer<int32_t> labels;
  Buffer<bool> is_core;
  // Distance to the nearest core point: 0 for a core point, NaN for noise.
  Buffer<double> distances;
};

// Two points are neighbors if their reduced distance is at most `reduced_radius`.
DbscanResult run_dbscan(InputView points, double reduced_radius, double min_points);

size_t estimate_dbscan_bytes(InputView points);

}  // namespace pgc::density
