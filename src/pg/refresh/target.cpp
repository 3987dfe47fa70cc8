#include "pg/refresh/target.h"

#include <cstring>

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/refresh/server.h"
#include "pg/refresh/spi_statements.h"
#include "runtime/random.h"

namespace pgc::pg {
namespace {

using ObjectKind = Target::ObjectKind;

constexpr std::array kTables{ObjectKind::assignments, ObjectKind::clusters, ObjectKind::runs};
constexpr std::array<std::string_view, 5> kSuffixes{"", "_clusters", "_runs", "_history", "_named"};
// The name of a marker constraint is one of these, followed by the table's format version.
constexpr std::array<std::string_view, 4> kMarkerPrefixes{"pg_clustering_rows_v", "pg_clustering_clusters_v",
                                                          "pg_clustering_runs_v", "pg_clustering_history_v"};
constexpr std::array<std::string_view, 4> kFormatVersions{"1", "2", "2", "1"};

RangeVar* parse_target_name(Datum input) {
  RangeVar* name = call_postgres([&]() -> RangeVar* {
    List* parts = NIL;
    if (!SplitIdentifierString(TextDatumGetCString(input), '.', &parts) || parts == NIL) return nullptr;
    return makeRangeVarFromNameList(textToQualifiedNameList(DatumGetTextPP(input)));
  });
  if (name == nullptr || *name->relname == '\0') {
    throw Error(ErrorCode::invalid_parameter,
                concat("\"target\" must be a table name, not '", truncate_text(get_text(input)), "'"),
                "Double-quote a name that contains spaces or uppercase letters.");
  }
  constexpr size_t kMaxNameLength = NAMEDATALEN - 1 - kSuffixes[1].size();
  if (std::strlen(name->relname) > kMaxNameLength) {
    throw Error(ErrorCode::invalid_parameter,
                concat("length of \"target\" must not exceed ", kMaxNameLength, " bytes"), "",
                "The name with the suffix \"_clusters\" must be a valid identifier.");
  }
  return name;
}

// Concurrent first runs have no table to lock. This advisory lock is in a namespace that the SQL advisory
// lock functions do not use.
void lock_target_name(Oid schema, const std::string& name) {
  constexpr uint16 kLockNamespace = 0x7063;
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, schema, static_cast<uint32>(hash_bytes(name)), kLockNamespace);
  call_postgres([&] {
    LockAcquire(&tag, ExclusiveLock, false, false);
    AcceptInvalidationMessages();
  });
}

// Includes the constraints. The relation must be locked.
TupleDesc copy_tuple_descriptor(Oid oid) {
  return call_postgres([&] {
    Relation relation = relation_open(oid, NoLock);
    TupleDesc descriptor = CreateTupleDescCopyConstr(RelationGetDescr(relation));
    relation_close(relation, NoLock);
    return descriptor;
  });
}

}  // namespace

Target::Target(Datum name, AccessMode mode) {
  RangeVar* input = parse_target_name(name);
  name_ = convert_to_utf8(input->relname);
  const Oid found =
      call_postgres([&] { return RangeVarGetRelid(input, AccessShareLock, mode != AccessMode::read); });
  schema_ = call_postgres(
      [&] { return found != InvalidOid ? get_rel_namespace(found) : RangeVarGetCreationNamespace(input); });
  schema_name_ = convert_to_utf8(call_postgres([&] { return get_namespace_name(schema_); }));
  if (mode == AccessMode::write) {
    if (found == InvalidOid) lock_target_name(schema_, name_);
    oids_[0] = find_oid(ObjectKind::assignments);
  }
  // The other tables are locked afterward, because the run that holds this lock may have to alter them.
  if (exists()) {
    validate_marker(ObjectKind::assignments);
    // This mode allows readers and blocks writers, which would change the ctid of rows that have been read.
    execute_statement(concat("LOCK TABLE ONLY ", get_qualified_name(ObjectKind::assignments),
                             " IN SHARE ROW EXCLUSIVE MODE"));
  }
  for (size_t i = 0; i < oids_.size(); ++i) oids_[i] = find_oid(static_cast<ObjectKind>(i));
  validate_objects();
}

Oid Target::find_oid(ObjectKind kind) const {
  const std::string relation = get_name(kind);
  return call_postgres([&] {
    return RangeVarGetRelid(makeRangeVar(convert_from_utf8(schema_name_), convert_from_utf8(relation), -1),
                            AccessShareLock, true);
  });
}

void Target::validate_objects() const {
  for (const ObjectKind kind : kTables) {
    if (has_object(kind)) validate_marker(kind);
  }
  const auto* existing_table =
      std::ranges::find_if(kTables, [&](ObjectKind kind) { return has_object(kind); });
  if (existing_table == kTables.end()) {
    if (has_object(ObjectKind::view)) validate_marker(ObjectKind::view);
    return;
  }
  for (const ObjectKind kind : kTables) {
    if (has_object(kind)) continue;
    throw Error(
        ErrorCode::object_not_in_prerequisite_state,
        concat(get_display_name(kind), " does not exist, but ", get_display_name(*existing_table), " exists"),
        concat("Restore the table or its original name. ", get_reset_hint()));
  }
}

std::optional<std::string> Target::find_format_version(ObjectKind kind) const {
  const bool is_table = kind != ObjectKind::view && has_object(kind) &&
                        call_postgres([&] { return get_rel_relkind(get_oid(kind)); }) == RELKIND_RELATION;
  const TupleConstr* constraints = is_table ? copy_tuple_descriptor(get_oid(kind))->constr : nullptr;
  for (size_t i = 0; constraints != nullptr && i < constraints->num_check; ++i) {
    const std::string_view found = constraints->check[i].ccname;
    const std::string_view prefix = kMarkerPrefixes[static_cast<size_t>(kind)];
    if (found.starts_with(prefix)) return std::string(found.substr(prefix.size()));
  }
  return std::nullopt;
}

bool Target::needs_migration(ObjectKind kind) const {
  return find_format_version(kind) == "1" && kFormatVersions[static_cast<size_t>(kind)] != "1";
}

void Target::validate_marker(ObjectKind kind) const {
  if (const std::optional<std::string> version = find_format_version(kind)) {
    if (version == "1" || version == kFormatVersions[static_cast<size_t>(kind)]) return;
    throw Error(ErrorCode::feature_not_supported,
                concat(get_display_name(kind), " was created by a later release of pg_clustering"),
                "Upgrade pg_clustering.");
  }
  throw Error(ErrorCode::duplicate_table,
              concat(get_display_name(kind),
                     " already exists and was not created by cluster.refresh for this target"),
              kind == ObjectKind::history ? "Rename that relation, or pass history => false."
                                          : "Specify a \"target\" name that is not in use.");
}

std::vector<Attribute> Target::get_columns(ObjectKind kind) const {
  return get_tuple_attributes(copy_tuple_descriptor(get_oid(kind)));
}

std::vector<Attribute> Target::get_primary_key() const {
  Oid constraint = InvalidOid;
  const Bitmapset* key_attributes = call_postgres(
      [&] { return get_primary_key_attnos(get_oid(ObjectKind::assignments), true, &constraint); });
  std::vector<Attribute> key = get_columns(ObjectKind::assignments);
  std::erase_if(key, [&](const Attribute& column) {
    return !bms_is_member(static_cast<int>(column.index) + 1 - FirstLowInvalidHeapAttributeNumber,
                          key_attributes);
  });
  return key;
}

std::vector<Attribute> Target::get_group_columns() const {
  std::vector<Attribute> groups = get_columns(ObjectKind::runs);
  groups.erase(std::ranges::find(groups, "run", &Attribute::name), groups.end());
  return groups;
}

// TargetSchema prefixes a reserved name until it differs from those of the other groups.
std::vector<std::string> Target::get_source_group_names() const {
  constexpr std::string_view kPrefix = "group_";
  const std::vector<Attribute> columns = get_columns(ObjectKind::assignments);
  const std::vector<Attribute> groups = get_group_columns();
  std::vector<std::string> names;
  for (const Attribute& group : groups) {
    std::string& name = names.emplace_back(group.name);
    if (std::ranges::contains(columns, name, &Attribute::name)) continue;
    while (name.starts_with(kPrefix) && name != "group_number") name.erase(0, kPrefix.size());
  }
  return names;
}

std::string Target::get_name(ObjectKind kind) const {
  return concat(name_, kSuffixes[static_cast<size_t>(kind)]);
}

std::string Target::get_qualified_name(ObjectKind kind) const {
  return concat(quote_sql_identifier(schema_name_), ".", quote_sql_identifier(get_name(kind)));
}

std::string Target::get_display_name(ObjectKind kind) const { return format_quoted(get_name(kind)); }

std::string Target::get_reset_hint() const {
  std::string tables;
  for (const ObjectKind kind :
       {ObjectKind::assignments, ObjectKind::clusters, ObjectKind::runs, ObjectKind::history}) {
    const std::string table = get_name(kind);
    const char* qualified = call_postgres([&] {
      return quote_qualified_identifier(get_namespace_name_or_temp(schema_), convert_from_utf8(table));
    });
    if (find_format_version(kind)) append_list_item(tables, convert_to_utf8(qualified));
  }
  return concat("To reset the target and its cluster numbers, run DROP TABLE ", tables, " CASCADE.");
}

std::string Target::get_marker_name(ObjectKind kind, std::string_view format_version) {
  return concat(kMarkerPrefixes[static_cast<size_t>(kind)], format_version);
}

std::string Target::get_marker_constraint(ObjectKind kind) {
  return concat("CONSTRAINT ", get_marker_name(kind, kFormatVersions[static_cast<size_t>(kind)]),
                " CHECK (true) NO INHERIT");
}

}  // namespace pgc::pg
