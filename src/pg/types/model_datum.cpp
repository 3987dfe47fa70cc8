#include "pg/types/model_datum.h"

#include <cstring>

#include "model/model_io.h"
#include "pg/bridge/error_boundary.h"
#include "pg/bridge/shared_budget.h"
#include "runtime/error.h"
#include "runtime/json_encoding.h"
#include "runtime/limits.h"
#include "runtime/random.h"
#include "runtime/statement_budget.h"

namespace pgc::pg {
namespace {

// Decoding takes several times the memory of its result, so the processes of a parallel plan decode a large
// value one at a time.
std::optional<StatementLock> acquire_decoding_lock(Datum value) {
  if (get_raw_size(value) < budget::get_statement_limit() / 256) return std::nullopt;
  return std::optional<StatementLock>(std::in_place);
}

// write_content(char*) writes `content_bytes` bytes.
Datum make_datum_with_digest(size_t content_bytes, const auto& write_content) {
  const size_t size = VARHDRSZ + kDigestBytes + content_bytes;
  budget::require_available(size);
  auto* value = static_cast<varlena*>(call_postgres([&] { return palloc(size); }));
  SET_VARSIZE(value, size);
  char* content = VARDATA(value) + kDigestBytes;
  write_content(content);
  const uint64_t digest = hash_bytes({content, content_bytes});
  std::memcpy(VARDATA(value), &digest, kDigestBytes);
  return PointerGetDatum(value);
}

std::string describe_argument(const MethodOrModel& argument) {
  const auto describe_model = [](const Model& model) {
    return concat("a ", model.get_spec().get_name(), " model of ",
                  format_count(model.get_summary().row_counts.fitted_count, "row"));
  };
  if (argument.model) return describe_model(*argument.model);
  const Buffer<char> options = argument.spec->get_canonical_options().serialize();
  const auto& previous = argument.spec->get_previous_model();
  return concat(truncate_text({options.data(), options.size()}, 500),
                previous ? concat(" with ", describe_model(*previous), " as \"previous\"") : "");
}

}  // namespace

Datum make_datum(const Json& json) {
  require_printable(json);
  const JsonEncoder encoder(json.get_view());
  return make_datum_with_digest(sizeof kBinaryVersion + encoder.size(), [&](char* content) {
    content[0] = kBinaryVersion;
    encoder.write(content + sizeof kBinaryVersion);
  });
}

Datum make_datum_from_binary(std::span<const char> bytes) {
  return make_datum_with_digest(bytes.size(), [&](char* content) { copy_bytes(bytes, content); });
}

Json parse_datum(Datum value) { return Json(StoredValue(value).get_view()); }

MethodOrModel::MethodOrModel(Datum value) {
  const auto lock = acquire_decoding_lock(value);
  {
    const StoredValue stored(value);
    if (Model::is_model(stored.get_view())) {
      model = std::make_shared<const Model>(Model::load(stored.get_view()));
    } else {
      spec = std::make_shared<const MethodSpec>(stored.get_view());
    }
    if (const auto stored_digest = stored.get_digest()) {
      digest = *stored_digest;
      return;
    }
  }
  // A datum of 0.1.0 must equal its converted copy, such as the one that a shard receives.
  const Buffer<char> bytes = encode_binary(model ? model->save() : spec->save());
  digest = hash_bytes({bytes.data(), bytes.size()});
}

Model load_model(Datum value) {
  const auto lock = acquire_decoding_lock(value);
  return Model::load(StoredValue(value).get_view());
}

Model load_model_clusters(Datum value) {
  constexpr std::array<std::string_view, 3> kUnusedKeys{"retired", "state", "training"};
  const auto lock = acquire_decoding_lock(value);
  return Model::load(StoredValue(value, kUnusedKeys).get_view(), ModelParts::without_state);
}

ModelSummary load_model_summary(Datum value) {
  constexpr std::array<std::string_view, 4> kUnusedKeys{"clusters", "retired", "state", "training"};
  const auto lock = acquire_decoding_lock(value);
  const StoredValue stored(value, kUnusedKeys);
  const JsonView saved = stored.get_view();
  // Absent from format 1.
  const auto cluster_count = saved.find("cluster_count");
  return {Model::load(saved, ModelParts::without_clusters),
          cluster_count ? static_cast<size_t>(cluster_count->get_integer(0, limits::kMaxClusterNumber))
                        : saved["clusters"].count_items(0, limits::kMaxClusterNumber)};
}

const std::shared_ptr<const MethodSpec>& require_method(const MethodOrModel& method) {
  if (method.model) {
    throw Error(ErrorCode::datatype_mismatch, "fitting requires a method, not a model",
                "To refit with the same options, pass (cluster.info(model)).options.");
  }
  return method.spec;
}

void require_same_method(const MethodOrModel& first, const MethodOrModel& current,
                         std::string_view scope_name) {
  if (first.digest == current.digest) return;
  throw Error(
      ErrorCode::invalid_parameter, concat("\"method\" must be constant within a ", scope_name),
      "Pass the same \"method\" for all rows that are clustered together.",
      concat("The value changes from ", describe_argument(first), " to ", describe_argument(current), "."));
}

DatumCacheKey::DatumCacheKey(Datum value) {
  const auto* raw = reinterpret_cast<const varlena*>(DatumGetPointer(value));
  if (VARATT_IS_EXTERNAL_ONDISK(raw)) {
    varatt_external pointer;
    VARATT_EXTERNAL_GET_POINTER(pointer, raw);
    digest_or_toast_id = uint64_t{pointer.va_toastrelid} << 32 | pointer.va_valueid;
    size_and_kind = uint64_t{1} << 32 | static_cast<uint32_t>(pointer.va_rawsize);
  } else if (VARATT_IS_EXTERNAL(raw) || VARATT_IS_COMPRESSED(raw)) {
    digest_or_toast_id =
        read_digest(call_postgres([&] { return PG_DETOAST_DATUM_SLICE(value, 0, kDigestBytes); }));
  } else {
    digest_or_toast_id = read_digest(raw);
    size_and_kind = VARSIZE_ANY_EXHDR(raw);
  }
}

}  // namespace pgc::pg
