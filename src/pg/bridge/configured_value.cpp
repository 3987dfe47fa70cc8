#include "pg/bridge/configured_value.h"

#include <array>
#include <cstring>

#include "pg/server.h"

extern "C" {
#include <access/genam.h>
#include <access/table.h>
#include <catalog/pg_db_role_setting.h>
#include <utils/rel.h>
}

namespace pgc::pg {
namespace {

void apply_value(const char* name, const char* value, GucSource source) {
  set_config_option(name, value, PGC_SUSET, source, GUC_ACTION_SET, true, WARNING, false);
}

void apply_file_values(const char* name) {
  ConfigVariable* head = nullptr;
  ConfigVariable* tail = nullptr;
  for (const char* file : std::array<const char*, 2>{ConfigFileName, PG_AUTOCONF_FILENAME}) {
    // A relative path is resolved against the data directory.
    ParseConfigFile(file, false, nullptr, 0, 0, LOG, &head, &tail);
  }
  for (const ConfigVariable* item = head; item != nullptr; item = item->next) {
    if (item->name != nullptr && pg_strcasecmp(item->name, name) == 0)
      apply_value(name, item->value, PGC_S_FILE);
  }
  FreeConfigVariables(head);
}

void apply_catalog_row(const char* name, HeapTuple tuple, TupleDesc descriptor) {
  const auto* row = reinterpret_cast<Form_pg_db_role_setting>(GETSTRUCT(tuple));
  const bool has_database = row->setdatabase != InvalidOid;
  const bool has_role = row->setrole != InvalidOid;
  if ((has_database && row->setdatabase != MyDatabaseId) ||
      (has_role && row->setrole != GetAuthenticatedUserId()))
    return;
  bool is_null = false;
  const Datum settings = heap_getattr(tuple, Anum_pg_db_role_setting_setconfig, descriptor, &is_null);
  if (is_null) return;
  const GucSource role_source = has_database ? PGC_S_DATABASE_USER : PGC_S_USER;
  const GucSource source = has_role ? role_source : has_database ? PGC_S_DATABASE : PGC_S_GLOBAL;
  ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(settings), 0, nullptr);
  const size_t length = std::strlen(name);
  for (Datum item = 0; array_iterate(iterator, &item, &is_null);) {
    const char* assignment = is_null ? "" : TextDatumGetCString(item);
    if (pg_strncasecmp(assignment, name, length) == 0 && assignment[length] == '=')
      apply_value(name, assignment + length + 1, source);
  }
}

}  // namespace

void apply_configured_value(const char* name) {
  // A library that is preloaded defines its settings before any user can create a placeholder.
  if (!IsTransactionState() || MyDatabaseId == InvalidOid) return;
  apply_file_values(name);
  Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 0, nullptr);
  while (HeapTuple tuple = systable_getnext(scan)) apply_catalog_row(name, tuple, RelationGetDescr(catalog));
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
}

}  // namespace pgc::pg
