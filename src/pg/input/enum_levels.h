// The labels of an enum type as ordinal levels.
#pragma once

#include "pg/server.h"
#include "table/categories.h"

namespace pgc::pg {

// In the enum's sort order. `type` must not be a domain.
std::shared_ptr<const CategoryLevels> load_enum_levels(Oid type);

}  // namespace pgc::pg
