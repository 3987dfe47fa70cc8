// The migration counts between two runs of a target.
#pragma once

#include <optional>

#include "pg/refresh/target.h"

namespace pgc::pg {

// Run 0 is the empty target before the first run.
struct RunRange {
  int64_t from_run;
  int64_t to_run;
};

// An expression for the values of `groups` in the FROM item r, as a jsonb object.
std::string format_group_key(const std::vector<Attribute>& groups);

// A query that has the columns of cluster.moves. Without `range` it counts the changes of the last run.
// Throws if the target no longer has the data for `range`. Requires with_spi.
std::string build_moves_query(const Target& target, std::optional<RunRange> range = {});

}  // namespace pgc::pg
