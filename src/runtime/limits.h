// Input and model limits, documented for users in docs/limits.md.
#pragma once

#include <cstddef>

namespace pgc::limits {

// Row indices have 32 bits.
inline constexpr size_t kMaxRows = 2'000'000'000;
// The maximum dimension count of a pgvector value.
inline constexpr size_t kMaxFeatures = 16'000;
inline constexpr size_t kMaxClusters = 100'000;
// Cluster numbers are never reused, so they can exceed the cluster count. Memberships are indexed by them.
inline constexpr size_t kMaxClusterNumber = 100'000'000;
// Distinct values of one categorical feature.
inline constexpr size_t kMaxCategories = 1'000'000;
// Distinct terms of a sparse feature.
inline constexpr size_t kMaxTerms = 10'000'000;
// Factoring a covariance matrix is not interruptible, and takes tens of milliseconds at this size.
inline constexpr size_t kMaxCovarianceFeatures = 400;
// Cluster count times feature count: comparing one row with all centers is not interruptible.
inline constexpr size_t kMaxCenterValues = 16'000'000;
// pg_dump fails for the entire database if the escaped text of one value approaches 1 GB. The limit
// applies to the binary encoding, and to the text with each quote and backslash counted twice.
inline constexpr size_t kMaxModelBytes = size_t{800} << 20;
// These two bounds keep weighted sums of squares finite.
inline constexpr double kMaxMagnitude = 1e100;
inline constexpr double kMaxWeight = 1e50;

}  // namespace pgc::limits
