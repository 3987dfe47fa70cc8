// The result columns common to cluster.assign and cluster.assignment.
#pragma once

#include "model/scoring.h"
#include "pg/bridge/result_set.h"

namespace pgc::pg {

// cluster, distance, memberships, is_core
inline void add_assignment_columns(TupleBuilder& row, const Assignment& assignment) {
  if (assignment.cluster == kSkippedRow) {
    row.add_null().add_null().add_null().add_null();
    return;
  }
  row.add_integer(assignment.cluster).add_float8(assignment.distance);
  assignment.memberships.empty() ? row.add_null() : row.add_float8_array(assignment.memberships);
  assignment.is_core ? row.add_boolean(*assignment.is_core) : row.add_null();
}

}  // namespace pgc::pg
