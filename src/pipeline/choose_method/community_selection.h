// The selection rule for points with many dimensions, such as embeddings. Their density cannot be estimated,
// but their neighbor graph has communities.
#pragma once

#include "pipeline/choose_method/selection.h"

namespace pgc {

MethodSelection select_community_candidate(const SelectionProblem& problem);

}  // namespace pgc
