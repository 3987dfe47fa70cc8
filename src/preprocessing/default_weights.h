// The weights of categories and of sparse counts relative to standardized features.
#pragma once

#include "preprocessing/preprocessing_options.h"

namespace pgc {

// The distance between two levels of a category: that between their one-hot encodings, or 1 for two levels,
// as for a flag.
double compute_mismatch_distance(size_t level_count, const PreprocessingOptions& options);

// A necessary condition for a feature to consist of non-negative integers that are mostly 0.
bool can_be_sparse_count(ValueRange range, const Moments& moments);

// Returns the variance to which to scale each of the first `dim_count` dimensions. It is 1, except that a
// sparse count among `candidate_dims` gets the variance of the flag "count > 0". Standardization would put
// its few nonzero rows far from all others.
Buffer<double> compute_target_variances(const Points& points, size_t dim_count,
                                        std::span<const uint32_t> candidate_dims);

}  // namespace pgc
