// Reads a target's rows.
#pragma once

#include "pg/refresh/spi_statements.h"
#include "pg/refresh/target.h"

namespace pgc::pg {

// Calls `callback` for each row with `columns`, cast to their types, followed by the ctid. Reads under the
// active snapshot.
void for_each_target_row(const Target& target, const std::vector<Attribute>& columns,
                         const RowCallback& take);

}  // namespace pgc::pg
