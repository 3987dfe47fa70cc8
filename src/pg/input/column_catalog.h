// What the system catalogs say about the table column from which an attribute is selected.
#pragma once

#include <string_view>

#include "pg/input/field_reader.h"

namespace pgc::pg {

// "primary key", "foreign key", "identity column" or "serial column"; empty for any other attribute. Follows
// the attribute through views.
std::string_view find_catalog_identifier(const Attribute& attribute);

}  // namespace pgc::pg
