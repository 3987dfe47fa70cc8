// Text in the core is UTF-8 regardless of the database encoding, so that a model is portable between
// databases.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pg/server.h"
#include "runtime/error.h"

namespace pgc::pg {

// These convert PostgreSQL errors to exceptions.
std::string convert_to_utf8(const char* text);
std::string get_text(Datum value);
// Throws an error that names `option_name` if `array` contains a NULL.
std::vector<std::string> get_texts(Datum array, std::string_view option_name);
// The contents of a bytea, or of any other varlena.
std::span<const char> get_bytes(Datum value);
std::string format_type_name(Oid type);
// Quoted for SQL, and in the database encoding.
std::string get_qualified_name(Oid relation);
void send_notice(const Message& message);

// These may raise a PostgreSQL error, so call them through call_postgres. They allocate in the current
// context.
char* convert_from_utf8(std::string_view utf8);
std::string_view get_utf8_view(std::string_view database_text);
std::string_view get_utf8_view(Datum value);
Datum make_text_datum(std::string_view utf8);
void report_message(int level, int sqlstate, const char* text, const char* hint, const char* detail);

}  // namespace pgc::pg
