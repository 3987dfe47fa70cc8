#include "pg/refresh/target_scan.h"

#include "pg/bridge/memory_context.h"
#include "pg/refresh/server.h"
#include "runtime/execution_context.h"

namespace pgc::pg {
namespace {

// Whether the user has table-level SELECT and no row security applies, so that a query would return the same
// rows.
bool can_scan_directly(Oid table) {
  return call_postgres([&] {
    return pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
           check_enable_rls(table, InvalidOid, false) != RLS_ENABLED;
  });
}

// Bypasses the executor, and takes less than half its time. After a PostgreSQL error, transaction abort
// closes the scan.
void scan_table(Oid table, const Buffer<size_t>& attribute_indices, const RowCallback& callback) {
  const ProgressPhase phase("reading target rows");
  Relation relation = call_postgres([&] { return relation_open(table, NoLock); });
  TupleTableSlot* slot = call_postgres([&] { return table_slot_create(relation, nullptr); });
  TableScanDesc scan = call_postgres([&] {
#if PG_VERSION_NUM >= 190000
    return table_beginscan(relation, GetActiveSnapshot(), 0, nullptr, SO_NONE);
#else
    return table_beginscan(relation, GetActiveSnapshot(), 0, nullptr);
#endif
  });
  MemoryContext scratch = create_temporary_context(CurrentMemoryContext);
  Buffer<Datum> values(attribute_indices.size() + 1, PointerGetDatum(&slot->tts_tid));
  Buffer<bool> nulls(attribute_indices.size() + 1, false);
  const int attribute_count = static_cast<int>(std::ranges::max(attribute_indices)) + 1;
  const auto scan_block = [&] {
    for (int row = 0; row < 2048; ++row) {
      if (!table_scan_getnextslot(scan, ForwardScanDirection, slot)) return false;
      slot_getsomeattrs(slot, attribute_count);
      for (size_t c = 0; c < attribute_indices.size(); ++c) {
        values[c] = slot->tts_values[attribute_indices[c]];
        nulls[c] = slot->tts_isnull[attribute_indices[c]];
      }
      MemoryContext previous_context = MemoryContextSwitchTo(scratch);
      callback(values.data(), nulls.data());
      MemoryContextSwitchTo(previous_context);
    }
    MemoryContextReset(scratch);
    return true;
  };
  const auto close_scan = [&] {
    ExecDropSingleTupleTableSlot(slot);
    table_endscan(scan);
    relation_close(relation, NoLock);
  };
  try {
    while (call_postgres(scan_block)) check_for_interrupts();
  } catch (const Error&) {
    // The caller may catch the error and use a fallback.
    call_postgres(close_scan);
    throw;
  }
  call_postgres(close_scan);
}

}  // namespace

void for_each_target_row(const Target& target, const std::vector<Attribute>& columns,
                         const RowCallback& callback) {
  const std::vector<Attribute> existing_columns = target.get_columns(Target::ObjectKind::assignments);
  Buffer<size_t> attribute_indices;
  for (const Attribute& column : columns) {
    const auto found = std::ranges::find(existing_columns, column.name, &Attribute::name);
    if (found != existing_columns.end() && found->type == column.type)
      attribute_indices.push_back(found->index);
  }
  if (attribute_indices.size() == columns.size() &&
      can_scan_directly(target.get_oid(Target::ObjectKind::assignments))) {
    scan_table(target.get_oid(Target::ObjectKind::assignments), attribute_indices, callback);
  } else {
    for_each_row(concat("SELECT ", format_cast_prefix(columns), "ctid FROM ONLY ",
                        target.get_qualified_name(Target::ObjectKind::assignments)),
                 callback);
  }
}

}  // namespace pgc::pg
