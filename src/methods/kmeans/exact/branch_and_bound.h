// Optimal k-means by repetitive branch and bound over the labels (Brusco, 2006). Its running time grows
// steeply with k, but for small k in low dimensions it is much faster than column generation, whose subsets
// are then large.
#pragma once

#include <optional>
#include <vector>

#include "methods/kmeans/exact/pricing_problem.h"

namespace pgc::kmeans {

// Returns nullopt if k exceeds 3 or the search exceeds its node limit, which takes a fraction of a second.
std::optional<std::vector<Subset>> solve_branch_and_bound(const PricingProblem& problem, size_t k,
                                                          StepLimit& step_limit);

}  // namespace pgc::kmeans
