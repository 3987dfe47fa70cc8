// Lightweight coresets (Bachem, Lucic and Krause, "Scalable k-means clustering via lightweight coresets",
// 2018): a weighted sample on which to search before refining on all points. Parameter: sample_size.
#pragma once

#include "distance/input.h"
#include "runtime/random.h"

namespace pgc {

// Returns about `sample_size` points whose weighted sums of squares estimate those of `points`. Points far
// from the mean have a higher inclusion probability and a proportionally lower weight, so a small distant
// cluster is represented.
Points sample_coreset(const Points& points, size_t sample_size, SplitMix64& random);
// The same for either input type.
Input sample_coreset(InputView points, size_t sample_size, SplitMix64& random);

struct WeightedIndices {
  Buffer<uint32_t> indices;
  Buffer<double> weights;
};
// The same as ascending indices, for points with these `squared_distances` from a central point.
WeightedIndices sample_coreset_indices(std::span<const double> weights,
                                       std::span<const double> squared_distances, size_t sample_size,
                                       SplitMix64& random);

// The weighted mean of the numeric coordinates, as a matrix of one row.
Matrix compute_mean(const Points& points);

}  // namespace pgc
