// Finds the calls of our functions that take a `source` in an analyzed statement. Everything here may raise a
// PostgreSQL error, and allocates in the current context.
#pragma once

#include "pg/planner/server.h"

namespace pgc::pg {

// The FuncExpr nodes under `tree`, in subqueries and CTEs too.
List* find_source_calls(Node* tree);

// Null if the function is not one of ours with an argument named "source".
Node* get_source_argument(const FuncExpr* call);

// The value of the call's source, text or regclass. Null if it is NULL or not known before execution. `root`
// may be null.
const Const* evaluate_source(PlannerInfo* root, const FuncExpr* call);

}  // namespace pgc::pg
