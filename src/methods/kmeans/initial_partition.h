// k-means as the initialization of other methods.
#pragma once

#include "methods/method.h"

namespace pgc::kmeans {

// Returns the labels, centers and objective of at most k nonempty clusters. With `use_local_search` it runs
// breathing k-means, as cluster.kmeans does; otherwise it uses one k-means++ initialization, which depends
// more on `seed`. A large input with many dimensions gets the search of wide/ in both cases.
// No coordinate may be NaN, and the norm must be Euclidean or Manhattan. neighbors/center_index.h defines the
// layout of the centers.
FitResult compute_initial_partition(const Points& points, size_t k, uint64_t seed, bool use_local_search);

}  // namespace pgc::kmeans
