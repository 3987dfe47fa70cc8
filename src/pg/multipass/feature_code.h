// The SQL expression with which a pass applies a column's ColumnRules. It does not fold text: each spelling
// keeps its own code, so that the sample records it, and the model matches it as an alias.
#pragma once

#include <string>

#include "preprocessing/preprocessing_options.h"
#include "table/feature_table.h"

namespace pgc::pg {

// `missing_values` may be null. It is needed only for text and ordinal features: the aggregates mask the
// others.
bool requires_feature_code(const ColumnRules& rules, const MissingValues* missing_values);
// Returns `expression` unchanged unless requires_feature_code() is true.
std::string format_feature_code(const std::string& expression, const ColumnRules& rules,
                                const MissingValues* missing_values);

}  // namespace pgc::pg
