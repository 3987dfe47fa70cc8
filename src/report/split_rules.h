// The exact rule of a cluster of a monothetic model: the conditions on its path from the root.
#pragma once

#include "report/rules.h"

namespace pgc::report {

// Returns false, and changes nothing, unless `clustered_rows` has a monothetic model.
bool set_split_conditions(const ClusteredRows& clustered_rows, std::span<ClusterRule> rules);

}  // namespace pgc::report
