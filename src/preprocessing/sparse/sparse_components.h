// Principal component analysis of sparse points by subspace iteration (Halko, Martinsson and Tropp, 2011).
// The points are centered implicitly. On TF-IDF, this is latent semantic analysis.
#pragma once

#include "preprocessing/sparse/sparse_encoding.h"

namespace pgc {

// Without `component_count`, keeps 90% of the variance in at most 50 components, as for dense points.
SparseProjection fit_sparse_components(const SparseDataset& dataset, std::optional<size_t> component_count);

// The options with which to preprocess the components, given those of the sparse feature.
PreprocessingOptions make_component_options(PreprocessingOptions options);

// The number of components that `options` specify, if any.
std::optional<size_t> get_component_count(const PreprocessingOptions& options);

// The principal components of each row of `table`, which has a sparse column.
FeatureTable reduce_sparse_table(const FeatureTable& table, const PreprocessingOptions& options);

}  // namespace pgc
