// The search for a good local optimum on a sample: optimizes several candidate initializations, then tries
// split-and-merge moves on the best.
#pragma once

#include "methods/soft/c_means_state.h"

namespace pgc::soft {

// Creates the initial state from an initialization and the points that it was computed from. Thread-safe.
using StateFactory = std::function<SoftState::Pointer(Initialization, const Points&)>;

size_t get_search_sample_size(const FeatureLayout& layout, size_t k);

SoftState::Pointer search_candidates(const Points& sample, const FeatureLayout& layout, size_t k,
                                     uint64_t seed, const StateFactory& create_state);

// Prepares a model that was fitted on a sample for more points: a level with frequency 0 in a cluster must be
// able to gain frequency.
SoftState::Pointer smooth_frequencies(SoftState::Pointer model);

}  // namespace pgc::soft
