// The connected components of the k-core (Seidman, 1983) of the graph that links the points within a radius.
#pragma once

#include "methods/density/dbscan_search.h"

namespace pgc::density {

// The core is the largest set in which each point has a total weight of `min_weight` within `reduced_radius`,
// its own included. The other points are noise. No neighbor lists are stored.
DbscanResult find_core_components(InputView points, double reduced_radius, double min_weight);

}  // namespace pgc::density
