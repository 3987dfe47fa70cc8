// The metric of a method whose option `metric` is omitted, which depends on the input.
#pragma once

#include "model/method_spec.h"

namespace pgc {

bool has_geographic_column(const FeatureTable& table);

// `method_spec` itself, or its haversine form if it has the default metric and `table` has a geographic
// column. Throws if its other options exclude that metric.
std::shared_ptr<const MethodSpec> resolve_default_metric(const std::shared_ptr<const MethodSpec>& method_spec,
                                                         const FeatureTable& table);

}  // namespace pgc
