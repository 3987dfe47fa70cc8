// The cophenetic correlation coefficient (Sokal and Rohlf, 1962).
#pragma once

#include "distance/input.h"
#include "methods/capabilities/merge_tree.h"

namespace pgc::hierarchy {

// The correlation, over all pairs of rows, between their distance and the height of their lowest common
// ancestor. NaN if either is constant. `tree` must be complete.
double compute_cophenetic_correlation(const MergeTree& tree, InputView points);

}  // namespace pgc::hierarchy
