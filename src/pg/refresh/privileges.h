// Prevents a target from exposing more to a role than its privileges and row security allow. Requires
// with_spi.
#pragma once

#include "pg/input/source.h"
#include "pg/refresh/target.h"

namespace pgc::pg {

// Any role with privileges on the tables may refresh them, but only their owner may run DDL on them.
void execute_as_owner(Oid relation, const std::vector<std::string>& statements);

// Grants on column `to_column` of `to_table` the column privileges of `from_column` of `from_table`.
void copy_column_privileges(Oid from_table, std::string_view from_column, Oid to_table,
                            std::string_view to_column);

// Replaces the privileges of a new history table with those of the assignments table. If that has row
// security, so does the history table, without a policy.
void copy_history_privileges(const Target& target);

// Sets security_invoker on a "_named" view that does not specify it, such as one created by 0.1.0. Roles that
// could select from the view are granted the table columns that it reads.
void upgrade_view_security(const Target& target);

// For a run that stores rows of `source` in its model. Each role that has table-level SELECT on the runs
// table but cannot read all of `source` keeps SELECT on every column except "model".
void restrict_model_column(const Target& target, const Source& source);

}  // namespace pgc::pg
