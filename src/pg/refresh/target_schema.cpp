#include "pg/refresh/target_schema.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/column_roles.h"
#include "pg/refresh/privileges.h"
#include "pg/refresh/spi_statements.h"

namespace pgc::pg {
namespace {

using ObjectKind = Target::ObjectKind;

constexpr std::array<std::string_view, 3> kReservedColumns{"cluster", "previous_cluster", "since"};
constexpr std::array<std::string_view, 17> kReservedMetadataColumns{
    "name",         "size",       "run",         "started_at",   "duration",    "rows",
    "rows_skipped", "rows_moved", "rows_added",  "rows_removed", "refitted",    "quality",
    "model",        "moves",      "fingerprint", "least_filled", "group_number"};

bool has_name(const std::vector<Attribute>& columns, std::string_view name) {
  return std::ranges::find(columns, name, &Attribute::name) != columns.end();
}

bool has_same_names(const std::vector<Attribute>& a, const std::vector<Attribute>& b) {
  return std::ranges::is_permutation(a, b, {}, &Attribute::name, &Attribute::name);
}

void validate_column_names(const std::vector<Attribute>& columns, std::string_view option) {
  for (const Attribute& column : columns) {
    if (std::ranges::count(columns, column.name, &Attribute::name) > 1)
      throw Error(ErrorCode::invalid_parameter,
                  concat("column ", format_quoted(column.name), " is specified more than once in ",
                         format_quoted(option)));
    if (std::ranges::find(kReservedColumns, column.name) == kReservedColumns.end()) continue;
    throw Error(ErrorCode::ambiguous_column,
                concat("column ", format_quoted(column.name), " specified in ", format_quoted(option),
                       " conflicts with a reserved column name of the target"),
                "Rename the column with AS in a source query.");
  }
}

// A narrower integer or text column rejects a value that does not fit. Any other type might round it.
bool can_store(const Attribute& column, const Attribute& source_column) {
  const auto has_both_types_in = [&](std::initializer_list<Oid> types) {
    return std::ranges::count(types, column.type) + std::ranges::count(types, source_column.type) == 2;
  };
  return has_both_types_in({INT2OID, INT4OID, INT8OID}) || has_both_types_in({TEXTOID, VARCHAROID}) ||
         has_both_types_in({BPCHAROID}) ||
         (column.type == source_column.type &&
          (column.typmod == source_column.typmod || column.typmod == -1));
}

std::string format_full_type_name(const Attribute& column) {
  return convert_to_utf8(call_postgres([&] { return format_type_with_typemod(column.type, column.typmod); }));
}

std::string make_unused_name(std::string name, std::string_view prefix,
                             const std::vector<Attribute>& columns) {
  while (has_name(columns, name)) name.insert(0, prefix);
  return name;
}

}  // namespace

AddedColumns::AddedColumns(const std::vector<Attribute>& metadata_groups)
    : retired(make_unused_name("retired", "cluster_", metadata_groups)),
      reason(make_unused_name("reason", "run_", metadata_groups)),
      settings(make_unused_name("settings", "run_", metadata_groups)),
      baseline(make_unused_name("baseline", "run_", metadata_groups)) {}

TargetSchema::TargetSchema(const Target& target, std::vector<Attribute> keys, std::vector<Attribute> groups)
    : target_(target), keys_(std::move(keys)), groups_(std::move(groups)), metadata_groups_(groups_) {
  validate_column_names(keys_, "key");
  validate_column_names(groups_, "group_by");
  for (size_t g = 0; g < groups_.size(); ++g) {
    if (!has_name(keys_, groups_[g].name)) non_key_groups_.emplace_back(groups_[g]).index = g;
    std::string& name = metadata_groups_[g].name;
    if (std::ranges::find(kReservedMetadataColumns, name) == kReservedMetadataColumns.end()) continue;
    do {
      name.insert(0, "group_");
    } while (has_name(groups_, name));
  }
}

void TargetSchema::validate_tables() const {
  const std::vector<Attribute> groups = target_.get_group_columns();
  if (!has_same_names(groups, metadata_groups_)) {
    const auto format_names = [](const std::vector<Attribute>& columns) {
      return columns.empty() ? "no columns" : format_attribute_names(columns);
    };
    throw Error(ErrorCode::invalid_parameter,
                concat("\"group_by\" does not match the group columns of ",
                       target_.get_display_name(ObjectKind::assignments)),
                concat("Pass the \"group_by\" of the previous run, or use another \"target\". ",
                       target_.get_reset_hint()),
                concat("The target is grouped by ", format_names(groups), ", but \"group_by\" specifies ",
                       format_names(groups_), "."));
  }
  std::vector<Attribute> keys = target_.get_primary_key();
  if (!has_same_names(keys, keys_)) {
    throw Error(
        ErrorCode::invalid_parameter,
        concat("source key does not match the primary key of ",
               target_.get_display_name(ObjectKind::assignments)),
        concat("Pass the \"key\" of the previous run, or alter the primary key to match. ",
               target_.get_reset_hint()),
        concat(keys.empty() ? "The target has no primary key" : "The primary key of the target is ",
               format_attribute_names(keys), ", but the source key is ", format_attribute_names(keys_), "."));
  }
  validate_row_columns(ObjectKind::assignments);
  for (const Attribute& group : metadata_groups_) validate_column_type(group, ObjectKind::runs);
  for (const ObjectKind kind : {ObjectKind::clusters, ObjectKind::runs}) {
    if (target_.needs_migration(kind)) validate_added_names(kind);
  }
}

void TargetSchema::validate_row_columns(ObjectKind kind) const {
  for (const Attribute& key : keys_) validate_column_type(key, kind);
  for (const Attribute& group : groups_) validate_column_type(group, kind);
}

std::vector<TargetSchema::ColumnDefinition> TargetSchema::get_added_definitions(ObjectKind kind) const {
  const AddedColumns names = get_added_columns();
  if (kind == ObjectKind::clusters) return {{names.retired, "boolean NOT NULL DEFAULT false"}};
  return {{names.reason, "pg_catalog.text"},
          {names.settings, "pg_catalog.jsonb"},
          {names.baseline, "pg_catalog.text"}};
}

std::string TargetSchema::format_added_definitions(ObjectKind kind) const {
  std::string list;
  for (const auto& [name, type] : get_added_definitions(kind)) list += concat(name, " ", type, ", ");
  return list;
}

void TargetSchema::validate_added_names(ObjectKind kind) const {
  for (const auto& [name, type] : get_added_definitions(kind)) {
    if (!has_name(target_.get_columns(kind), name)) continue;
    throw Error(ErrorCode::object_not_in_prerequisite_state,
                concat("could not upgrade ", target_.get_display_name(kind), " because it has a column ",
                       format_quoted(name)),
                "Rename the column.", "The current table format uses that name.");
  }
}

void TargetSchema::migrate_tables() const {
  for (const auto& [kind, template_column] :
       {std::pair(ObjectKind::clusters, "size"), std::pair(ObjectKind::runs, "fingerprint")}) {
    if (!target_.needs_migration(kind)) continue;
    std::string statement = concat("ALTER TABLE ", target_.get_qualified_name(kind));
    for (const auto& [name, type] : get_added_definitions(kind))
      statement += concat(" ADD ", name, " ", type, ",");
    execute_as_owner(target_.get_oid(kind),
                     {concat(statement, " DROP CONSTRAINT ", Target::get_marker_name(kind, "1"), ", ADD ",
                             Target::get_marker_constraint(kind))});
    for (const auto& [name, type] : get_added_definitions(kind))
      copy_column_privileges(target_.get_oid(kind), template_column, target_.get_oid(kind), name);
  }
}

void TargetSchema::validate_column_type(const Attribute& expected, ObjectKind kind) const {
  const std::vector<Attribute> existing_columns = target_.get_columns(kind);
  const auto found = std::ranges::find(existing_columns, expected.name, &Attribute::name);
  if (found == existing_columns.end()) {
    throw Error(ErrorCode::undefined_column,
                concat("column ", format_quoted(expected.name), " of ", target_.get_display_name(kind),
                       " does not exist"),
                target_.get_reset_hint());
  }
  if (can_store(*found, expected)) return;
  throw Error(ErrorCode::datatype_mismatch,
              concat("column ", format_quoted(expected.name), " has type ", format_full_type_name(expected),
                     " in the source, but type ", format_full_type_name(*found), " in the tables of ",
                     target_.get_display_name(ObjectKind::assignments)),
              concat("Cast it in a source query, or drop the view ",
                     target_.get_display_name(ObjectKind::view), " and alter the column's type."),
              "The next refresh recreates a dropped view.");
}

void TargetSchema::create_tables() const {
  const std::string groups = format_definition_prefix(metadata_groups_);
  const std::string_view group_number_definition = is_grouped() ? "group_number integer, " : "";
  const std::string_view group_number_suffix = is_grouped() ? ", group_number" : "";
  // The fillfactor allows a HOT update, which leaves the index unchanged, when a row changes cluster.
  execute_statement(
      concat("CREATE TABLE ", target_.get_qualified_name(ObjectKind::assignments), " (",
             format_definition_prefix(keys_), format_definition_prefix(non_key_groups_),
             "cluster integer, previous_cluster integer, since timestamp with time zone NOT NULL, ",
             Target::get_marker_constraint(ObjectKind::assignments), ") WITH (fillfactor = 90)"));
  execute_statement(concat("CREATE TABLE ", target_.get_qualified_name(ObjectKind::clusters), " (", groups,
                           "cluster integer, name pg_catalog.text, size double precision NOT NULL, ",
                           group_number_definition, format_added_definitions(ObjectKind::clusters),
                           "PRIMARY KEY (cluster", group_number_suffix, "), ",
                           Target::get_marker_constraint(ObjectKind::clusters), ")"));
  execute_statement(
      concat("CREATE TABLE ", target_.get_qualified_name(ObjectKind::runs), " (", groups,
             "run bigint, started_at timestamp with time zone NOT NULL, duration interval NOT NULL, "
             "rows bigint NOT NULL, rows_skipped bigint NOT NULL, rows_moved bigint NOT NULL, "
             "rows_added bigint NOT NULL, rows_removed bigint NOT NULL, refitted boolean NOT NULL, "
             "quality double precision, model cluster.model, moves pg_catalog.jsonb NOT NULL, "
             "fingerprint bigint, least_filled bigint NOT NULL, ",
             group_number_definition, format_added_definitions(ObjectKind::runs), "PRIMARY KEY (run",
             group_number_suffix, "), ", Target::get_marker_constraint(ObjectKind::runs), ")"));
  for (const auto& [kind, comment] :
       {std::pair(ObjectKind::assignments, "the cluster of each row"),
        std::pair(ObjectKind::clusters, "the clusters, whose names may be edited"),
        std::pair(ObjectKind::runs, "the latest runs and their models")}) {
    execute_statement(concat("COMMENT ON TABLE ", target_.get_qualified_name(kind), " IS '", comment,
                             "; kept by cluster.refresh'"));
  }
}

void TargetSchema::create_indexes_and_view() const {
  if (!target_.exists())
    execute_statement(concat("ALTER TABLE ", target_.get_qualified_name(ObjectKind::assignments),
                             " ADD PRIMARY KEY (", format_column_list(keys_), ")"));
  target_.has_object(ObjectKind::view) ? upgrade_view_security(target_) : create_view();
}

void TargetSchema::create_view() const {
  std::string name = "name";
  while (has_name(keys_, name) || has_name(groups_, name)) name.insert(0, "cluster_");
  std::string group_condition;
  // Unlike IS NOT DISTINCT FROM this can be hashed, and it needs no operator from the type's own schema.
  for (size_t g = 0; g < groups_.size(); ++g) {
    const std::string cluster_column = concat("c.", quote_sql_identifier(metadata_groups_[g].name));
    const std::string row_column = concat("t.", quote_sql_identifier(groups_[g].name));
    group_condition += concat(" AND ARRAY[", cluster_column, "]", kEquals, "ARRAY[", row_column, "]");
    // Inside another array, a NULL array and an empty array compare equal.
    if (call_postgres([&] { return type_is_array(groups_[g].type); }))
      group_condition += concat(" AND (", cluster_column, " IS NULL)", kEquals, "(", row_column, " IS NULL)");
  }
  // With its owner's privileges the view would bypass row security on the tables.
  execute_statement(concat("CREATE VIEW ", target_.get_qualified_name(ObjectKind::view),
                           " WITH (security_invoker = true) AS SELECT ", format_column_prefix(keys_, "t."),
                           format_column_prefix(non_key_groups_, "t."), "t.cluster, c.name AS ", name,
                           ", t.previous_cluster, t.since FROM ",
                           target_.get_qualified_name(ObjectKind::assignments), " t LEFT JOIN ",
                           target_.get_qualified_name(ObjectKind::clusters), " c ON c.cluster", kEquals,
                           "t.cluster", group_condition));
  execute_statement(concat("COMMENT ON VIEW ", target_.get_qualified_name(ObjectKind::view),
                           " IS 'each row with the name of its cluster'"));
}

}  // namespace pgc::pg
