// Exact DBSCAN on binary points, by population count. Its parameters are those of run_dbscan.
#pragma once

#include "methods/density/dbscan_search.h"
#include "neighbors/bits/bit_vectors.h"

namespace pgc::density {

// `vectors` are the packed `points`.
DbscanResult run_bit_dbscan(InputView points, const BitVectors& vectors, double reduced_radius,
                            double min_points);

}  // namespace pgc::density
