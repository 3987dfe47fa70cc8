// The selection rule for points with few dimensions, whose clusters may have any shape.
#pragma once

#include "pipeline/choose_k/observations.h"
#include "pipeline/choose_method/selection.h"

namespace pgc {

// Builds and scores the candidates on `observations` of the problem's points, and selects none.
MethodSelection compare_shape_candidates(const SelectionProblem& problem, const Observations& observations);

// Selects among the candidates of compare_shape_candidates().
void select_shape_candidate(const SelectionProblem& problem, const Observations& observations,
                            MethodSelection& selection);

}  // namespace pgc
