#include "pg/refresh/assignment_history.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/refresh/privileges.h"

namespace pgc::pg {
namespace {

using ObjectKind = Target::ObjectKind;

// Compares column `key` of the history table with a column of the batch, by the operator of its index, which
// may be in any schema.
std::string format_key_equality(const Target& target, const Attribute& key, size_t batch_column) {
  const std::vector<Attribute> columns = target.get_columns(ObjectKind::history);
  const Oid type = std::ranges::find(columns, key.name, &Attribute::name)->type;
  const std::string left = concat("h.", quote_sql_identifier(key.name));
  const std::string right = concat("b.v", batch_column);
  return convert_to_utf8(call_postgres([&] {
    StringInfo clause = makeStringInfo();
    generate_operator_clause(clause, convert_from_utf8(left), type,
                             lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr, right.c_str(), key.type);
    return clause->data;
  }));
}

std::string format_history_insert(const TargetSchema& schema) {
  return concat("INSERT INTO ", schema.get_target().get_qualified_name(ObjectKind::history), " (",
                format_column_prefix(schema.get_key_columns()),
                format_column_prefix(schema.get_non_key_group_columns()), "cluster, valid_from) ");
}

// The table gets the owner and the column types of the assignments table, whoever runs the refresh.
void create_history_table(const TargetSchema& schema) {
  const Target& target = schema.get_target();
  const std::string table = target.get_qualified_name(ObjectKind::history);
  const std::string keys = format_column_prefix(schema.get_key_columns());
  const std::string groups = format_column_list(schema.get_non_key_group_columns());
  // The fillfactor allows a HOT update of valid_to.
  execute_as_owner(target.find_oid(ObjectKind::assignments),
                   {concat("CREATE TABLE ", table, " WITH (fillfactor = 90) AS SELECT ", keys,
                           "cluster, since AS valid_from, NULL::timestamp with time zone AS valid_to",
                           groups.empty() ? "" : ", ", groups, " FROM ONLY ",
                           target.get_qualified_name(ObjectKind::assignments)),
                    concat("ALTER TABLE ", table, " ADD PRIMARY KEY (", keys, "valid_from), ADD ",
                           Target::get_marker_constraint(ObjectKind::history)),
                    concat("COMMENT ON TABLE ", table,
                           " IS 'the clusters of each row over time; kept by cluster.refresh'")});
  copy_history_privileges(target);
}

}  // namespace

void validate_history_table(const TargetSchema& schema) {
  for (const std::string_view name : {"valid_from", "valid_to"}) {
    if (!std::ranges::contains(schema.get_key_columns(), name, &Attribute::name) &&
        !std::ranges::contains(schema.get_group_columns(), name, &Attribute::name))
      continue;
    throw Error(ErrorCode::ambiguous_column,
                concat("column ", format_quoted(name), " conflicts with a reserved column name of ",
                       schema.get_target().get_display_name(ObjectKind::history)),
                "Rename the column with AS in a source query, or pass history => false.");
  }
  if (!schema.get_target().has_object(ObjectKind::history)) return;
  schema.get_target().validate_marker(ObjectKind::history);
  schema.validate_row_columns(ObjectKind::history);
}

void start_history(const TargetSchema& schema, TimestampTz run_time) {
  const Target& target = schema.get_target();
  if (!target.has_history()) return create_history_table(schema);
  // Intervals are open if the other tables were dropped to reset the target.
  stop_history(schema, run_time);
  execute_statement(concat(format_history_insert(schema), "SELECT ",
                           format_column_prefix(schema.get_key_columns()),
                           format_column_prefix(schema.get_non_key_group_columns()),
                           "cluster, greatest(since, (SELECT pg_catalog.max(valid_to) FROM ",
                           target.get_qualified_name(ObjectKind::history), ")) FROM ONLY ",
                           target.get_qualified_name(ObjectKind::assignments)));
}

void stop_history(const TargetSchema& schema, TimestampTz run_time) {
  TupleBatch batch(std::array<Oid, 1>{TIMESTAMPTZOID});
  call_postgres([&] { batch.add(TimestampTzGetDatum(run_time)); });
  std::move(batch).execute_statements(
      {concat("UPDATE ", schema.get_target().get_qualified_name(ObjectKind::history),
              " h SET valid_to = b.v1 FROM batch b WHERE h.valid_to IS NULL")},
      1);
}

void write_history_changes(const TargetSchema& schema, TupleBatch changes, size_t key_count) {
  const size_t change_count = changes.row_count();
  if (change_count == 0) return std::move(changes).discard();
  std::string key_condition;
  std::string values;
  size_t column = 0;
  for (const Attribute& key : schema.get_key_columns()) {
    key_condition += concat(" AND ", format_key_equality(schema.get_target(), key, ++column));
    append_list_item(values, "v", column);
  }
  const size_t is_removed_column = ++column;
  for (size_t i = 0; i < schema.get_non_key_group_columns().size() + 2; ++i)
    append_list_item(values, "v", ++column);
  // With an estimate of one row the planner probes the index, even if the table has no statistics.
  std::move(changes).execute_statements(
      {concat("UPDATE ", schema.get_target().get_qualified_name(ObjectKind::history), " h SET valid_to = b.v",
              column, " FROM batch b WHERE h.valid_to IS NULL", key_condition),
       concat(format_history_insert(schema), "SELECT ", values, " FROM batch WHERE NOT v",
              is_removed_column)},
      change_count < key_count / 4 ? 1 : change_count);
}

}  // namespace pgc::pg
