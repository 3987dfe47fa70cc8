// k-means for large inputs with many dimensions, where distance bounds prune little and breathing k-means
// costs hundreds of passes. This search runs on 8-bit vectors, or if necessary 16-bit ones, and compares
// every point with all centers only twice. Parameters: k and the random generator.
#pragma once

#include <optional>

#include "methods/method.h"
#include "runtime/random.h"

namespace pgc::kmeans {

// Whether run_wide_kmeans supports this input, and saves enough time to be preferred.
bool is_wide_job(InputView points, size_t k);
size_t estimate_wide_bytes(InputView points, size_t k);

// Requires is_wide_job(). The result has k nonempty clusters, and every label is that of the nearest center,
// exactly as CenterIndex finds it. It is empty if a cluster has become empty, or if the clusters are so small
// relative to the range of the data that 16 bits do not resolve them.
std::optional<FitResult> run_wide_kmeans(InputView points, size_t k, SplitMix64& random);
// The same from the centers `start`, without splits and merges, so that cluster i descends from start[i].
std::optional<FitResult> refine_wide_centers(InputView points, const Matrix& start);

}  // namespace pgc::kmeans
