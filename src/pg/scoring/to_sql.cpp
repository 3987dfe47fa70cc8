// cluster.to_sql.
#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/common_arguments.h"
#include "pg/types/model_datum.h"
#include "report/sql_export/sql_export.h"

namespace pgc::pg {
namespace {

bool is_in_database_encoding(std::string_view utf8) {
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII ||
      std::ranges::all_of(utf8, [](char byte) { return (byte & 0x80) == 0; }))
    return true;
  Buffer<unsigned char> converted(utf8.size() * MAX_CONVERSION_GROWTH + 1);
  std::string source(utf8);
  return call_postgres([&] {
    const Oid conversion = FindDefaultConversionProc(PG_UTF8, encoding);
    const int size = static_cast<int>(source.size());
    return conversion != InvalidOid &&
           pg_do_encoding_conversion_buf(conversion, PG_UTF8, encoding,
                                         reinterpret_cast<unsigned char*>(source.data()), size,
                                         converted.data(), static_cast<int>(converted.size()), true) == size;
  });
}

}  // namespace

PGC_SQL_FUNCTION(to_sql) {
  const Arguments arguments(fcinfo);
  const std::optional<Datum> model = arguments.find("model");
  if (!model) PG_RETURN_NULL();
  const ExecutionContext context = create_execution_context();
  const report::sql::ExportOptions options{
      .column_names = arguments.find_texts("features"),
      .uses_subqueries =
          arguments.find("subquery").transform([](Datum value) { return DatumGetBool(value); }),
      .charset = {is_in_database_encoding, GetDatabaseEncoding() != PG_SQL_ASCII}};
  return make_text_result(report::sql::format_prediction(load_model(*model), options));
}

}  // namespace pgc::pg
