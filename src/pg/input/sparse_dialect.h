// The SQL expressions by which a rule refers to the terms of a sparse column.
#pragma once

#include "pg/input/field_reader.h"
#include "report/rule_sql.h"

namespace pgc::pg {

// Fills `dialect.columns`. `column` is the quoted name of `attribute`, and `table` was read for `encoding`.
void add_term_expressions(const std::string& column, const Attribute& attribute, const FeatureTable& table,
                          const SparseEncoding& encoding, report::SqlDialect& dialect);

}  // namespace pgc::pg
