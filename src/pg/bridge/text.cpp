#include "pg/bridge/text.h"

#include <cstring>

#include "pg/bridge/error_boundary.h"

namespace pgc::pg {

std::string convert_to_utf8(const char* text) {
  return call_postgres([&] { return pg_server_to_any(text, static_cast<int>(std::strlen(text)), PG_UTF8); });
}

std::string get_text(Datum value) {
  return convert_to_utf8(call_postgres([&] { return TextDatumGetCString(value); }));
}

std::vector<std::string> get_texts(Datum array, std::string_view option_name) {
  Datum* items = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  call_postgres([&] {
    deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &items, &nulls, &count);
  });
  std::vector<std::string> texts;
  for (int i = 0; i < count; ++i) {
    if (nulls[i])
      throw Error(ErrorCode::null_value, concat(format_quoted(option_name), " must not contain NULL"));
    texts.push_back(get_text(items[i]));
  }
  return texts;
}

std::span<const char> get_bytes(Datum value) {
  const varlena* detoasted = call_postgres([&] { return PG_DETOAST_DATUM_PACKED(value); });
  return {VARDATA_ANY(detoasted), VARSIZE_ANY_EXHDR(detoasted)};
}

std::string get_qualified_name(Oid relation) {
  return call_postgres([&] {
    return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
                                      get_rel_name(relation));
  });
}

std::string format_type_name(Oid type) {
  return convert_to_utf8(call_postgres([&] { return format_type_be(type); }));
}

void send_notice(const Message& message) {
  call_postgres([&] {
    report_message(NOTICE, ERRCODE_SUCCESSFUL_COMPLETION, message.text.c_str(), message.hint.c_str(),
                   message.detail.c_str());
  });
}

char* convert_from_utf8(std::string_view utf8) {
  char* copy = static_cast<char*>(palloc(utf8.size() + 1));
  *std::ranges::copy(utf8, copy).out = '\0';
  // `utf8` is already valid, and validating a large model again would delay a cancel.
  if (GetDatabaseEncoding() == PG_UTF8) return copy;
  return pg_any_to_server(copy, static_cast<int>(utf8.size()), PG_UTF8);
}

std::string_view get_utf8_view(std::string_view database_text) {
  if (GetDatabaseEncoding() == PG_UTF8) return database_text;
  const char* converted =
      pg_server_to_any(database_text.data(), static_cast<int>(database_text.size()), PG_UTF8);
  return converted == database_text.data() ? database_text : converted;
}

std::string_view get_utf8_view(Datum value) {
  const varlena* detoasted = PG_DETOAST_DATUM_PACKED(value);
  return get_utf8_view({VARDATA_ANY(detoasted), VARSIZE_ANY_EXHDR(detoasted)});
}

Datum make_text_datum(std::string_view utf8) { return CStringGetTextDatum(convert_from_utf8(utf8)); }

void report_message(int level, int sqlstate, const char* text, const char* hint, const char* detail) {
  text = convert_from_utf8(text);
  hint = convert_from_utf8(hint);
  detail = convert_from_utf8(detail);
  ereport(level, errcode(sqlstate), errmsg_internal("%s", text),
          *detail != '\0' ? errdetail_internal("%s", detail) : 0, *hint != '\0' ? errhint("%s", hint) : 0);
}

}  // namespace pgc::pg
