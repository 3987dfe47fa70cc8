// Exact DBSCAN in the plane on a grid of cells (Gunawan, 2013; Wang, Gu and Shun, 2020).
#pragma once

#include <optional>

#include "methods/density/dbscan_search.h"

namespace pgc::density {

// Empty unless there are many points in two Euclidean dimensions, whose bounding box has few enough cells.
std::optional<DbscanResult> try_grid_dbscan(InputView points, double reduced_radius, double min_points);

// 0 if try_grid_dbscan is empty for every radius.
size_t estimate_grid_dbscan_bytes(InputView points);

}  // namespace pgc::density
