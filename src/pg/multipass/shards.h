// Determines whether a source's rows are on remote servers that can aggregate them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/notice_collector.h"
#include "pg/input/source.h"

namespace pgc::pg {

// Quoted names, in the database encoding.
struct Shards {
  // Relations that aggregate their own rows: postgres_fdw tables, or one Citus table. Empty if the source is
  // read without pushdown.
  std::vector<std::string> remote;
  // The other partitions, whose rows are aggregated locally.
  std::vector<std::string> local;
};

// If `source` is a Citus table, or is or contains a postgres_fdw table, returns its relation followed by its
// partitions. Otherwise returns an empty list.
std::vector<Oid> list_distributed_relations(const Source& source);

// `is_shipped` returns, for the quoted name of a foreign table, whether its server would run the aggregates
// over `attributes`. A notice gives the reason for each server that would not.
Shards find_shards(const std::vector<Oid>& relations, const std::vector<Attribute>& attributes,
                   const std::function<bool(const std::string&)>& is_shipped, NoticeCollector& notices);

}  // namespace pgc::pg
