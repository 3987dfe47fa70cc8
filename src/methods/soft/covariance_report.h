// Formats a model's covariances for cluster.clusters.
#pragma once

#include "methods/soft/soft_state.h"

namespace pgc::soft {

// Adds each component's covariance matrix to `fit`, indexed by feature and in the data's units after any
// transform, and its prior if `include_priors`. A categorical feature has nulls; the variance of a count is
// its mean.
void add_covariance_statistics(const SoftState& model, const Encoding& encoding, bool include_priors,
                               FitResult& fit);

}  // namespace pgc::soft
