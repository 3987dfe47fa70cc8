// DBSCAN's eps if it is omitted.
#pragma once

#include "methods/density/dbscan_search.h"
#include "preprocessing/dataset.h"

namespace pgc::density {

struct DbscanRun {
  double eps;
  // `eps` plus the rounding error of a distance.
  double radius;
  DbscanResult result;
};

DbscanRun run_with_eps(const Dataset& dataset, double eps, double min_points);
// Selects a positive eps, starting from `knee`, that of the k-distances.
DbscanRun run_with_selected_eps(const Dataset& dataset, double knee, double min_points);

}  // namespace pgc::density
