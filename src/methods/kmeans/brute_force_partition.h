// Brute-force assignment: every iteration compares every point with every center. Used for the Manhattan norm
// (k-medians), whose optimal centers are the medians and the category modes.
#pragma once

#include "methods/kmeans/partition.h"

namespace pgc::kmeans {

std::unique_ptr<AssignmentBackend> create_brute_force_backend(const Points& points);

}  // namespace pgc::kmeans
