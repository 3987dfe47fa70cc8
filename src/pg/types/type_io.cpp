// Text and binary input and output, and the JSON casts, of cluster.method and cluster.model.
#include <cstring>

#include "model/model_io.h"
#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/types/model_datum.h"
#include "pg/values/jsonb.h"
#include "runtime/json_encoding.h"
#include "runtime/json_text.h"

namespace pgc::pg {
namespace {

Datum read_text_input(const char* text, ValueType type) {
  const char* utf8 =
      call_postgres([&] { return pg_server_to_any(text, static_cast<int>(std::strlen(text)), PG_UTF8); });
  return make_datum(parse_text(utf8, type));
}

Datum read_binary_input(StringInfo message, ValueType type) {
  const std::string_view bytes(message->data + message->cursor, message->len - message->cursor);
  message->cursor = message->len;
  return make_datum(parse_binary(bytes, type));
}

// The text of a datum, after `header_bytes` uninitialized bytes and before a zero byte, in palloc'd memory.
struct PrintedText {
  char* allocation;
  std::string_view text;
};

PrintedText print_utf8_text(Datum value, size_t header_bytes) {
  const DetoastedValue detoasted(value);
  const std::string_view content = get_stored_content(detoasted);
  const bool is_text = is_text_content(content);
  size_t length = is_text ? content.size() : measure_json_text(decode_binary(content));
  budget::require_available(length);
  auto* allocation = static_cast<char*>(call_postgres([&] { return palloc(header_bytes + length + 1); }));
  char* text = allocation + header_bytes;
  if (is_text) {
    copy_bytes(content, text);
  } else {
    length = print_json_text(decode_binary(content), text);
  }
  text[length] = '\0';
  return {allocation, {text, length}};
}

Datum make_varlena(std::span<const char> bytes) {
  budget::require_available(bytes.size());
  auto* value = static_cast<varlena*>(call_postgres([&] { return palloc(VARHDRSZ + bytes.size()); }));
  SET_VARSIZE(value, VARHDRSZ + bytes.size());
  copy_bytes(bytes, VARDATA(value));
  return PointerGetDatum(value);
}

Datum read_jsonb_input(Datum value, ValueType type) {
  Buffer<char> text = serialize_jsonb(value);
  const Json json = parse_text({text.data(), text.size()}, type);
  text = {};
  return make_datum(json);
}

}  // namespace

PGC_SQL_FUNCTION(method_in) { return read_text_input(PG_GETARG_CSTRING(0), ValueType::method); }
PGC_SQL_FUNCTION(model_in) { return read_text_input(PG_GETARG_CSTRING(0), ValueType::model); }
PGC_SQL_FUNCTION(method_recv) {
  return read_binary_input(reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0)), ValueType::method);
}
PGC_SQL_FUNCTION(model_recv) {
  return read_binary_input(reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0)), ValueType::model);
}

PGC_SQL_FUNCTION(stored_out) {
  const PrintedText printed = print_utf8_text(PG_GETARG_DATUM(0), 0);
  if (GetDatabaseEncoding() == PG_UTF8) return CStringGetDatum(printed.allocation);
  return call_postgres([&] { return CStringGetDatum(convert_from_utf8(printed.text)); });
}

PGC_SQL_FUNCTION(stored_send) {
  const DetoastedValue detoasted(PG_GETARG_DATUM(0));
  const std::string_view content = get_stored_content(detoasted);
  if (!is_text_content(content)) return make_varlena(content);
  return make_varlena(encode_binary(parse_text(content, ValueType::method)));
}

PGC_SQL_FUNCTION(stored_to_json) {
  const PrintedText printed = print_utf8_text(PG_GETARG_DATUM(0), VARHDRSZ);
  if (GetDatabaseEncoding() != PG_UTF8) return call_postgres([&] { return make_text_datum(printed.text); });
  SET_VARSIZE(printed.allocation, VARHDRSZ + printed.text.size());
  return PointerGetDatum(printed.allocation);
}

PGC_SQL_FUNCTION(stored_to_jsonb) {
  const PrintedText printed = print_utf8_text(PG_GETARG_DATUM(0), 0);
  MemoryReservation text_memory(printed.text.size());
  const Buffer<char> container = encode_jsonb(printed.text);
  pfree(printed.allocation);
  text_memory = {};
  return make_varlena(container);
}

PGC_SQL_FUNCTION(model_from_json) {
  const Json json = [&] {
    const DetoastedValue detoasted(PG_GETARG_DATUM(0));
    return parse_text(call_postgres([&] { return get_utf8_view(PointerGetDatum(detoasted.get())); }),
                      ValueType::model);
  }();
  return make_datum(json);
}

PGC_SQL_FUNCTION(model_from_jsonb) { return read_jsonb_input(PG_GETARG_DATUM(0), ValueType::model); }
PGC_SQL_FUNCTION(method_from_jsonb) { return read_jsonb_input(PG_GETARG_DATUM(0), ValueType::method); }

}  // namespace pgc::pg
