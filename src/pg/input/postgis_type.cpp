#include "pg/input/postgis_type.h"

#include <cstring>

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/text_equality.h"

// clang-format off
#pragma GCC visibility push(default)
extern "C" {
#include <catalog/pg_language.h>
}
#pragma GCC visibility pop
// clang-format on

namespace pgc::pg {
namespace {

// May raise a PostgreSQL error.
Oid get_type_schema(Oid type) {
  bool is_null = false;
  HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
  if (tuple == nullptr) elog(ERROR, "cache lookup failed for type %u", type);
  const Oid schema = DatumGetObjectId(SysCacheGetAttr(TYPEOID, tuple, Anum_pg_type_typnamespace, &is_null));
  ReleaseSysCache(tuple);
  return schema;
}

// The variant for geography also takes `use_spheroid`. Only a superuser can have created a C function. May
// raise a PostgreSQL error.
Oid find_centroid_function(Oid type, ColumnFormat format) {
  const std::array<Oid, 2> argument_types{type, BOOLOID};
  const oidvector* signature =
      buildoidvector(argument_types.data(), format == ColumnFormat::geography ? 2 : 1);
  HeapTuple tuple = SearchSysCache3(PROCNAMEARGSNSP, CStringGetDatum("st_centroid"),
                                    PointerGetDatum(signature), ObjectIdGetDatum(get_type_schema(type)));
  if (tuple == nullptr) return InvalidOid;
  const auto* form = reinterpret_cast<Form_pg_proc>(GETSTRUCT(tuple));
  const Oid function = form->prolang == ClanguageId && form->prorettype == type ? form->oid : InvalidOid;
  ReleaseSysCache(tuple);
  return function;
}

struct SerializedShape {
  int32_t srid;
  bool is_point;
  bool is_empty;
  // For a point that is not empty.
  std::array<double, 2> coordinates;
};

// GSERIALIZED, versions 1 and 2: a 21-bit SRID in three bytes, a byte of flags, optional extended flags, an
// optional bounding box of floats, the shape type, the number of its points or parts, then the coordinates.
SerializedShape parse_shape(Datum value, const FeatureTable& table, size_t column) {
  constexpr uint8_t kHasZ = 0x01;
  constexpr uint8_t kHasM = 0x02;
  constexpr uint8_t kHasBox = 0x04;
  constexpr uint8_t kIsGeodetic = 0x08;
  constexpr uint8_t kHasExtendedFlags = 0x10;
  constexpr uint32_t kPointType = 1;
  const varlena* detoasted = PG_DETOAST_DATUM_PACKED(value);
  std::string_view bytes(VARDATA_ANY(detoasted), VARSIZE_ANY_EXHDR(detoasted));
  const auto require = [&](bool is_valid) {
    if (is_valid) return;
    throw Error(ErrorCode::datatype_mismatch,
                concat("could not read the PostGIS value in ", describe_column(table, column)),
                "Pass its coordinates with ST_X and ST_Y.");
  };
  const auto read_bytes = [&](size_t count) {
    require(count <= bytes.size());
    return std::exchange(bytes, bytes.substr(count)).data();
  };
  const auto read_into = [&](auto& out) { std::memcpy(out.data(), read_bytes(sizeof out), sizeof out); };

  std::array<uint8_t, 4> header{};
  read_into(header);
  const uint8_t flags = header[3];
  const int version = (flags >> 6) + 1;
  require(version <= 2);
  if (version == 2 && (flags & kHasExtendedFlags) != 0) read_bytes(sizeof(uint64_t));
  const size_t box_dims =
      (flags & kIsGeodetic) != 0 ? 3 : 2 + std::popcount(static_cast<uint8_t>(flags & (kHasZ | kHasM)));
  if ((flags & kHasBox) != 0) read_bytes(2 * box_dims * sizeof(float));
  std::array<uint32_t, 2> type_and_count{};
  read_into(type_and_count);
  SerializedShape shape{.srid = (header[0] & 0x1F) << 16 | header[1] << 8 | header[2],
                        .is_point = type_and_count[0] == kPointType,
                        .is_empty = type_and_count[1] == 0,
                        .coordinates = {}};
  if (shape.is_point && !shape.is_empty) read_into(shape.coordinates);
  return shape;
}

void validate_model_position(const Encoding& encoding, int32_t srid, const FeatureTable& table,
                             size_t column) {
  const size_t feature_index = table.get_columns()[column].first_feature_index;
  // validate_columns reports this mismatch.
  if (feature_index >= encoding.get_features().size()) return;
  if (const int32_t expected = encoding.get_features()[feature_index].srid;
      expected != kUnreadSrid && srid != expected) {
    throw Error(ErrorCode::data_exception,
                concat("found SRID ", srid, " in ", describe_column(table, column), ", expected ", expected),
                concat("Convert the value with ", srid == 0 ? "ST_SetSRID" : "ST_Transform", "(value, ",
                       expected, ")."));
  }
  const std::optional<PositionIndices> position = encoding.get_metric_transform().get_position_dims();
  if (position && encoding.get_active_features()[position->latitude] == feature_index) {
    throw Error(ErrorCode::datatype_mismatch,
                "cannot pass a geometry to a model that was fitted on a latitude and then a longitude",
                "Pass ST_Y(value) and ST_X(value).");
  }
}

}  // namespace

std::optional<PostgisType> PostgisType::find(Oid type) {
  const std::string name = get_varlena_type_name(type);
  if (name != "geometry" && name != "geography") return std::nullopt;
  const ColumnFormat format = name == "geometry" ? ColumnFormat::geometry : ColumnFormat::geography;
  const Oid function = call_postgres([&] { return find_centroid_function(type, format); });
  return function != InvalidOid ? std::optional(PostgisType(format, function)) : std::nullopt;
}

NullableDatum PostgisType::compute_centroid(Datum shape) const {
  FmgrInfo function;
  fmgr_info(centroid_function_, &function);
  auto* call = static_cast<FunctionCallInfo>(palloc(SizeForFunctionCallInfo(2)));
  InitFunctionCallInfoData(*call, &function, function.fn_nargs, InvalidOid, nullptr, nullptr);
  call->args[0] = {shape, false};
  call->args[1] = {BoolGetDatum(true), false};
  const Datum centroid = FunctionCallInvoke(call);
  return {centroid, call->isnull};
}

void PostgisType::read_position(Datum value, size_t column, const Encoding* encoding,
                                FeatureTable& table) const {
  value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
  SerializedShape shape = parse_shape(value, table, column);
  const int32_t srid = shape.srid;
  if (!shape.is_point && !shape.is_empty) {
    const NullableDatum centroid = compute_centroid(value);
    if (!centroid.isnull) shape = parse_shape(centroid.value, table, column);
  }
  if (shape.is_empty || !shape.is_point) return table.set_missing(column);
  if (encoding != nullptr) validate_model_position(*encoding, srid, table, column);
  table.set_srid(column, srid);
  std::ranges::copy(shape.coordinates, table.get_cells(column, 2));
}

std::string format_schema_prefix(Oid type) {
  if (call_postgres([&] { return TypeIsVisible(type); })) return {};
  const char* schema =
      call_postgres([&] { return quote_identifier(get_namespace_name(get_type_schema(type))); });
  return concat(convert_to_utf8(schema), ".");
}

}  // namespace pgc::pg
