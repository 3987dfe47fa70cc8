// Vectorized scans of a row of distances, none of which is NaN.
#pragma once

#include <span>

namespace pgc::kmeans {

// out[i] = slopes[i] * values[i] + intercepts[i].
void multiply_add(std::span<const float> values, const float* slopes, const float* intercepts, float* out);
float find_minimum(std::span<const float> values);
// The first index from `begin` whose value is at most `limit`, or values.size().
size_t find_first_at_most(std::span<const float> values, size_t begin, float limit);

}  // namespace pgc::kmeans
