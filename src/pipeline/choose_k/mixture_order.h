// The number of components of a mixture by BIC (Schwarz, 1978). A mixture also adds components to model skew
// and rounding, so the minimum counts only if the data looks like a sample of that mixture.
#pragma once

#include "methods/method.h"
#include "pipeline/choose_k/observations.h"

namespace pgc {

// A component count above `mode_count`, if the likelihood of `method` gives clear evidence for one.
std::optional<size_t> find_mixture_order(const Method& method, const Dataset& dataset,
                                         const Observations& observations, size_t mode_count);

}  // namespace pgc
