#include "table/column_format.h"

#include "runtime/error.h"

namespace pgc {

std::string format_element_sql(ColumnFormat format, std::string_view column, size_t element_index,
                               std::string_view postgis_prefix) {
  if (format == ColumnFormat::bits) return concat("get_bit(", column, ", ", element_index, ")");
  const auto format_centroid = [&](std::string_view shape) {
    return concat(postgis_prefix, "ST_Centroid(", shape, ")");
  };
  std::string point = format_centroid(column);
  // The centroid of an empty geography is a collection, which ST_X rejects.
  if (format == ColumnFormat::geography)
    point = format_centroid(concat(point, "::", postgis_prefix, "geometry"));
  return concat(postgis_prefix, element_index == 0 ? "ST_X(" : "ST_Y(", point, ")");
}

}  // namespace pgc
