// Executes a refresh: obtains a model for each group, labels the source's rows, applies the guards, and
// writes the differences to the assignments table.
#pragma once

#include "pg/input/pair_columns.h"
#include "pg/refresh/run_writer.h"

namespace pgc::pg {

struct RefreshInputs {
  const RefreshPolicy& policy;
  double max_loss;
  AssignmentDiff::Destination destination;
  const Source& source;
  const ColumnRoles& roles;
  // Empty unless the metric is 'precomputed'.
  const std::vector<Attribute>& pair_columns;
  const std::optional<NodeSource>& nodes;
  const TargetSchema& schema;
  RunHistory& history;
  GroupIndex& groups;
  // Receives the result of each group. Null in a dry run.
  RunWriter* writer;
};

// Sets the members of `run` other than its number and times. Scoring without a method requires a model in the
// history.
void execute_refresh(const RefreshInputs& inputs, RefreshRun& run);

}  // namespace pgc::pg
