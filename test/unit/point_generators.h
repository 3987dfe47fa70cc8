// Edge-case points in every norm, and reference implementations of the searches among them.
#pragma once

#include "distance/input.h"
#include "runtime/random.h"

namespace pgc::test {

// For a RapidCheck property. A seed has no simpler form to shrink to.
uint64_t generate_seed();

// Up to `max_count` points, in 1 to 100 dimensions. Some sets lie on a grid, so that distances tie and points
// coincide; some have categories or weights; some have only precomputed distances, not all of them.
Input generate_points(uint64_t seed, size_t max_count);

// By point, from the definition.
Buffer<double> compute_reference_core_distances(InputView points, double min_weight);

}  // namespace pgc::test
