// The history table. Each of its rows is true: the key had that cluster from `valid_from` until `valid_to`.
// The table is complete for the runs that had history => true.
#pragma once

#include "pg/refresh/spi_statements.h"
#include "pg/refresh/target_schema.h"

namespace pgc::pg {

// For a run with history => true. Throws if the table cannot be created, or cannot store the source's keys.
void validate_history_table(const TargetSchema& schema);

// These two are called after the run has written the assignments table. The first creates the table if
// necessary, and opens an interval for every row. The second closes all intervals.
void start_history(const TargetSchema& schema, TimestampTz run_time);
void stop_history(const TargetSchema& schema, TimestampTz run_time);

// A row of `changes` has the key, whether the row was removed, its non-key group columns, its cluster and the
// time of the run. `key_count` is the number of keys in the target.
void write_history_changes(const TargetSchema& schema, TupleBatch changes, size_t key_count);

}  // namespace pgc::pg
