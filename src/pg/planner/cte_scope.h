// A source runs as a statement of its own, so it cannot read a CTE of the statement that calls it.
#pragma once

#include "pg/planner/server.h"

namespace pgc::pg {

// Throws if a source names a CTE that is in scope where it is written, at the query level of `root` or above.
void reject_sources_naming_ctes(PlannerInfo* root);

}  // namespace pgc::pg
