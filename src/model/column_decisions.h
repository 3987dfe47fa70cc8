// Describes how a fit treated its columns, for cluster.info.
#pragma once

#include <string>
#include <vector>

#include "model/model.h"

namespace pgc {

// One line per decision, such as `"CustomerID": omitted (identifier name)`. A plain numeric feature has none.
std::vector<std::string> describe_column_decisions(const Model& model);

}  // namespace pgc
