// Computes the size, center and standard deviations of each component, in the data's units.
#pragma once

#include <vector>

#include "model/model.h"

namespace pgc {

// Indexed by component, without cluster numbers. Moves from fit.component_statistics.
std::vector<Cluster> compute_cluster_statistics(const Dataset& dataset, FitResult& fit);

}  // namespace pgc
