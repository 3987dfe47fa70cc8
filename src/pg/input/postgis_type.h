// Reads PostGIS's geometry and geography without linking PostGIS. A point is decoded from its stored form,
// which is stable across releases; any other shape goes through the installed ST_Centroid.
#pragma once

#include <optional>

#include "pg/server.h"
#include "preprocessing/encoding.h"

namespace pgc::pg {

class PostgisType {
 public:
  // Empty unless `type`, which must not be a domain, is geometry or geography.
  static std::optional<PostgisType> find(Oid type);

  ColumnFormat get_format() const { return format_; }
  // Stores x and y in `column` of the table's last row; an empty shape is missing. Throws unless the SRID is
  // that of `encoding`, which may be null, and of the earlier rows. May raise a PostgreSQL error, and
  // allocate in the current context.
  void read_position(Datum value, size_t column, const Encoding* encoding, FeatureTable& table) const;

 private:
  PostgisType(ColumnFormat format, Oid centroid_function)
      : format_(format), centroid_function_(centroid_function) {}
  NullableDatum compute_centroid(Datum shape) const;

  ColumnFormat format_;
  Oid centroid_function_;
};

// Empty if `type` is in the search path; otherwise its quoted schema and a period, in UTF-8.
std::string format_schema_prefix(Oid type);

}  // namespace pgc::pg
