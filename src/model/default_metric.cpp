#include "model/default_metric.h"

namespace pgc {

bool has_geographic_column(const FeatureTable& table) {
  return std::ranges::any_of(table.get_columns(),
                             [](const Column& column) { return is_geographic(column.format, column.srid); });
}

std::shared_ptr<const MethodSpec> resolve_default_metric(const std::shared_ptr<const MethodSpec>& method_spec,
                                                         const FeatureTable& table) {
  if (!method_spec->has_default_metric() || !has_geographic_column(table)) return method_spec;
  try {
    return std::make_shared<const MethodSpec>(method_spec->make_geographic());
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::invalid_parameter) throw;
    throw Error(error.get_code(), error.get_message().text,
                "Omit the option, project the column with ST_Transform, or specify metric => 'euclidean' to "
                "treat degrees as planar.",
                "The default metric for geography and for SRID 4326 is 'haversine'.");
  }
}

}  // namespace pgc
