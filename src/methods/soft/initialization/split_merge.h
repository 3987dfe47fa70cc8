// A split-and-merge move, after SMEM (Ueda et al., 2000). It escapes the most frequent poor local optimum, in
// which two components cover one true cluster while a third covers two.
#pragma once

#include "methods/soft/c_means_state.h"

namespace pgc::soft {

// Returns the partition `labels` with two clusters merged and another split, chosen to maximize the estimated
// log-likelihood gain under fitted normal distributions; nullopt if no gain is positive. `points` must have
// no missing values.
std::optional<Initialization> propose_split_merge(const Points& points, Buffer<int32_t> labels,
                                                  size_t cluster_count, CovarianceForm form,
                                                  uint64_t random_seed);

}  // namespace pgc::soft
