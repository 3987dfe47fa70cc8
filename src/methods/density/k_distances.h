// The sorted k-distance graph (Ester, Kriegel, Sander and Xu, 1996): for each row, the minimum eps at which
// it is a DBSCAN core point. Parameter: min_points.
#pragma once

#include "methods/capabilities/density_parameters.h"

namespace pgc::density {

// Its knee may be 0, or below the resolution of the data.
KDistances compute_k_distances(InputView points, double min_points);
// Computes only KDistances::knee, which is much faster.
double estimate_knee(InputView points, double min_points);

}  // namespace pgc::density
