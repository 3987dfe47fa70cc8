// The SQL types whose features cannot be selected by a subscript: bit strings, and PostGIS's types.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace pgc {

// A bit string is read as an array of 0 and 1, and a geometry or geography as a point.
enum class ColumnFormat : uint8_t { plain, bits, geometry, geography };
inline constexpr std::array<std::string_view, 4> kColumnFormatNames{"plain", "bits", "geometry", "geography"};

constexpr bool is_spatial(ColumnFormat format) {
  return format == ColumnFormat::geometry || format == ColumnFormat::geography;
}

// The SRID of a column before a value is read. PostGIS uses 0 for a value without one.
inline constexpr int32_t kUnreadSrid = -1;
inline constexpr int32_t kWgs84Srid = 4326;

// Whether the coordinates are a longitude and a latitude, so that the default metric is haversine.
constexpr bool is_geographic(ColumnFormat format, int32_t srid) {
  return format == ColumnFormat::geography || (format == ColumnFormat::geometry && srid == kWgs84Srid);
}

// The SQL expression for the feature at the zero-based `element_index` of `column`, whose format is not
// plain. `postgis_prefix` is empty, or the quoted schema of PostGIS and a period.
std::string format_element_sql(ColumnFormat format, std::string_view column, size_t element_index,
                               std::string_view postgis_prefix = {});

}  // namespace pgc
