// The isolation index of (k, r)-clusters and its p-value (Ling, 1973). Both count ranks among all pairs of
// rows, which takes quadratic time.
#pragma once

#include <vector>

#include "methods/density/dbscan_search.h"
#include "runtime/json.h"

namespace pgc::density {

inline constexpr size_t kMaxIsolationPointCount = 5'000;

// For each cluster, an object with `isolation` and `p_value` where they are defined. Empty if there are more
// than kMaxIsolationPointCount points, or if the weights are not row counts.
std::vector<Json> compute_isolation_statistics(InputView points, const DbscanResult& clusters,
                                               size_t min_links);

}  // namespace pgc::density
