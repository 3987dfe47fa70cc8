// The `source` argument of a SQL function.
#pragma once

#include "pg/bridge/arguments.h"
#include "pg/planner/materialized_view.h"

namespace pgc::pg {

inline Source analyze_source(const Arguments& arguments, std::string_view name = "source") {
  const Datum text = get_source_text(arguments.get_required(name), arguments.get_type(name));
  Source source(text);
  require_restorable(source, text);
  return source;
}

}  // namespace pgc::pg
