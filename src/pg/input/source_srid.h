// The SRID of a source's spatial column, for callers that require it before they read the rows.
#pragma once

#include "model/method_spec.h"
#include "pg/input/column_roles.h"

namespace pgc::pg {

// resolve_default_metric() for the features of a source. It may query the source for one value.
std::shared_ptr<const MethodSpec> resolve_source_metric(const std::shared_ptr<const MethodSpec>& method_spec,
                                                        const Source& source, const ColumnRoles& roles);
// The same for the argument "source".
std::shared_ptr<const MethodSpec> resolve_source_metric(const std::shared_ptr<const MethodSpec>& method_spec,
                                                        const Arguments& arguments);

// Sets the SRID of `column` of `table` to that of `attribute`, and throws if it has several. It scans the
// source unless the attribute's type declares one.
void scan_srid(const Source& source, const Attribute& attribute, size_t column, FeatureTable& table);

}  // namespace pgc::pg
