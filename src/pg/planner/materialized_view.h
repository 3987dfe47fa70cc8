// Prevents CREATE MATERIALIZED VIEW from creating a view that pg_restore could not populate. A restore has no
// search_path, and orders materialized views by their recorded dependencies, which a source of type text
// lacks.
#pragma once

#include "pg/input/source.h"

namespace pgc::pg {

// Throws if a materialized view is being created, and a restore could not read `source` for it. `text` is the
// source as it was written.
void require_restorable(const Source& source, Datum text);

}  // namespace pgc::pg
