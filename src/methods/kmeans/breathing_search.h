// Breathing k-means (Fritzke, 2020, arXiv 2006.15666), the default initialization: a local search that adds
// and removes centers. Parameters: k and the random generator.
#pragma once

#include "methods/kmeans/partition.h"
#include "runtime/random.h"

namespace pgc::kmeans {

// Returns centers from which a few Lloyd iterations on all points converge to a very good local minimum.
// Requires more than k points.
Matrix run_breathing_kmeans(const AssignmentBackend& backend, size_t k, SplitMix64& random);

// The same, except for a few clusters in some thousands of points, whose iterations are too short to divide
// among threads. There it runs two searches on small coresets in parallel, and compares them on all points.
Matrix run_default_search(const AssignmentBackend& backend, size_t k, SplitMix64& random);

size_t estimate_breathing_bytes(size_t point_count, size_t k, const MetricSpace& space);

}  // namespace pgc::kmeans
