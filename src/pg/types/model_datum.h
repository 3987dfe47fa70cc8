// Converts between methods or models and their datums, whose layout is in stored_value.h.
#pragma once

#include <memory>
#include <string_view>

#include "model/model.h"
#include "pg/types/stored_value.h"
#include "runtime/error.h"

namespace pgc::pg {

// These convert PostgreSQL errors to exceptions, and allocate in the current memory context.
Datum make_datum(const Json& json);
// The same for the result of encode_binary(), possibly from another thread, after require_printable().
Datum make_datum_from_binary(std::span<const char> bytes);
Json parse_datum(Datum value);

struct MethodOrModel {
  explicit MethodOrModel(Datum value);

  // Exactly one of these is set.
  std::shared_ptr<const MethodSpec> spec;
  std::shared_ptr<const Model> model;
  uint64_t digest = 0;
};

Model load_model(Datum value);
// These fetch and decode only what they return. See ModelParts.
Model load_model_clusters(Datum value);
struct ModelSummary {
  // Has no clusters.
  Model model;
  size_t cluster_count;
};
ModelSummary load_model_summary(Datum value);

// For the SQL functions that must fit. Throws if `method` is a model.
const std::shared_ptr<const MethodSpec>& require_method(const MethodOrModel& method);
// The method may be an expression, but must have the same value for all rows that are clustered together.
// `scope_name` is "group" or "partition", for the error message.
void require_same_method(const MethodOrModel& first, const MethodOrModel& current,
                         std::string_view scope_name);

// Identifies a datum without detoasting all of it: by its digest, or by its TOAST pointer.
struct DatumCacheKey {
  explicit DatumCacheKey(Datum value);
  DatumCacheKey() = default;
  bool operator==(const DatumCacheKey&) const = default;

  uint64_t digest_or_toast_id = 0;
  uint64_t size_and_kind = 0;
};

}  // namespace pgc::pg
