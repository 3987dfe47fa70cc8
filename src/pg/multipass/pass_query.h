// A query of a multipass fit. Its model or sampling plan is the parameter $1 and never part of its text,
// which error contexts, logs and remote servers' statistics would expose.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "pg/server.h"

namespace pgc::pg {

struct PassQuery {
  // In the database encoding.
  std::string text;
  Oid parameter_type = BYTEAOID;

  // Passes the one value of the first row to `consume_value`, unless it is NULL. `make_parameter` gives $1,
  // in a memory context that ends with the query; without it $1 is NULL.
  void execute_query(const std::function<Datum()>& make_parameter,
                     const std::function<void(Datum)>& consume_value) const;
  // For an aggregate over one foreign table: whether the planner pushes it down to the foreign server.
  bool is_aggregated_remotely() const;
};

// Allocates in the current memory context.
Datum make_bytea(std::span<const char> bytes);

}  // namespace pgc::pg
