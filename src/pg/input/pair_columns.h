// Selects the columns of a source of pairs, and of its `nodes`.
#pragma once

#include "pg/input/column_roles.h"

namespace pgc::pg {

// The two keys, and the distance unless the source lacks it and `requirements` allow that.
std::vector<Attribute> select_pair_columns(const Source& source, const Arguments& arguments,
                                           const ColumnRoles& roles, InputRequirements requirements);
// The attribute as which both keys are read.
Attribute get_item_attribute(const std::vector<Attribute>& pair_columns);
NumericConverter get_distance_converter(const Attribute& distance);
Oid get_base_type(const Attribute& attribute);

// The argument `nodes`, which lists items whether or not they have a pair.
struct NodeSource {
  Source source;
  // The group columns, then the key.
  std::vector<Attribute> columns;
};

// Empty if the argument is NULL.
std::optional<NodeSource> analyze_nodes(const Arguments& arguments, const ColumnRoles& roles,
                                        const std::vector<Attribute>& pair_columns);
// For a source that does not consist of pairs. Throws unless the argument is NULL.
void reject_nodes(const Arguments& arguments);

}  // namespace pgc::pg
