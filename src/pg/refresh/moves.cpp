#include "pg/refresh/moves.h"

#include "pg/bridge/result_set.h"
#include "pg/refresh/spi_statements.h"

namespace pgc::pg {
namespace {

using ObjectKind = Target::ObjectKind;

std::optional<int64_t> query_bigint(const std::string& expression) {
  std::optional<int64_t> result;
  for_each_row(concat("SELECT (", expression, ")::bigint"), [&](const Datum* values, const bool* nulls) {
    if (!nulls[0]) result = DatumGetInt64(values[0]);
  });
  return result;
}

// A subquery for `aggregate` over the rows of one run.
std::string format_run_aggregate(const Target& target, std::string_view aggregate, int64_t run) {
  return concat("(SELECT pg_catalog.", aggregate, " FROM ", target.get_qualified_name(ObjectKind::runs),
                " WHERE run", kEquals, run, ")");
}

// Returns the row count of the run.
int64_t require_run(const Target& target, int64_t run) {
  if (const auto row_count = query_bigint(format_run_aggregate(target, "sum(rows)", run))) return *row_count;
  throw Error(
      ErrorCode::invalid_parameter,
      concat("run ", run, " does not exist in ", target.get_display_name(ObjectKind::runs)),
      "Specify a run that the table has. To retain more runs, pass \"keep_runs\" to cluster.refresh.");
}

std::string build_stored_query(const Target& target, const std::string& run) {
  return concat("SELECT m.*, ", format_group_key(target.get_group_columns()), " FROM ",
                target.get_qualified_name(ObjectKind::runs),
                " r, pg_catalog.jsonb_to_recordset(r.moves) "
                "m(\"from\" integer, \"to\" integer, rows bigint, change pg_catalog.text) WHERE r.run",
                kEquals, run, " ORDER BY 5, 1, 2, 4");
}

// A condition on a row of the history table.
std::string format_valid_condition(const Target& target, int64_t run) {
  if (run == 0) return "false";
  const std::string time = format_run_aggregate(target, "max(started_at)", run);
  return concat("(valid_from OPERATOR(pg_catalog.<=) ", time,
                " AND (valid_to IS NULL OR valid_to OPERATOR(pg_catalog.>) ", time, "))");
}

// Every row of the history table is true, so the table is complete for a run if it has as many rows.
void require_history(const Target& target, int64_t run) {
  const int64_t row_count = require_run(target, run);
  if (target.has_history() &&
      query_bigint(concat("SELECT pg_catalog.count(*) FROM ", target.get_qualified_name(ObjectKind::history),
                          " WHERE ", format_valid_condition(target, run))) >= row_count)
    return;
  throw Error(
      ErrorCode::object_not_in_prerequisite_state,
      concat(target.get_display_name(ObjectKind::assignments), " has no history of run ", run),
      "Specify consecutive runs. To compare any two later runs, pass history => true to cluster.refresh.",
      "The moves between runs that are not consecutive require the cluster of each row in both runs.");
}

// Equality of arrays can be hashed, treats NULL as a value, and needs no operator from the type's own schema.
std::string format_row_equality(std::string_view column) {
  const std::string name = quote_sql_identifier(column);
  return concat("ARRAY[a.", name, "]", kEquals, "ARRAY[b.", name, "] AND (a.", name, " IS NULL)", kEquals,
                "(b.", name, " IS NULL)");
}

std::string build_history_query(const Target& target, RunRange range) {
  if (range.from_run > 0) require_history(target, range.from_run);
  require_history(target, range.to_run);
  const auto format_state = [&](int64_t run, int64_t other_run) {
    return concat("(SELECT * FROM ", target.get_qualified_name(ObjectKind::history), " WHERE ",
                  format_valid_condition(target, run), " AND NOT ", format_valid_condition(target, other_run),
                  ")");
  };
  std::string same_key = "true";
  for (const Attribute& key : target.get_primary_key())
    same_key += concat(" AND ", format_row_equality(key.name));
  const std::vector<Attribute> groups = target.get_group_columns();
  const std::vector<std::string> group_names = target.get_source_group_names();
  std::string same_group = "true";
  std::string group_values;
  std::string group_by = "1, 2, 3";
  for (size_t g = 0; g < groups.size(); ++g) {
    const std::string name = quote_sql_identifier(group_names[g]);
    same_group += concat(" AND ", format_row_equality(group_names[g]));
    group_values +=
        concat(", CASE WHEN b.valid_from IS NULL THEN a.", name, " ELSE b.", name, " END AS g", g);
    append_list_item(group_by, g + 4);
  }
  std::string group_aliases;
  for (size_t g = 0; g < groups.size(); ++g)
    append_list_item(group_aliases, "m.g", g, " AS ", quote_sql_identifier(groups[g].name));
  return concat(
      "SELECT m.from_cluster, m.to_cluster, m.rows, m.change, ", format_group_key(groups),
      " FROM (SELECT a.cluster::integer AS from_cluster, b.cluster::integer AS to_cluster, "
      "CASE WHEN a.valid_from IS NULL THEN 'added' WHEN b.valid_from IS NULL THEN 'removed' WHEN NOT (",
      same_group, ") THEN 'regrouped' WHEN NOT (", format_row_equality("cluster"),
      ") THEN 'moved' END AS change", group_values, ", pg_catalog.count(*) AS rows FROM ",
      format_state(range.from_run, range.to_run), " a FULL JOIN ", format_state(range.to_run, range.from_run),
      " b ON ", same_key, " GROUP BY ", group_by, ") m, LATERAL (SELECT ", group_aliases,
      ") r WHERE m.change IS NOT NULL ORDER BY 5, 1, 2, 4");
}

}  // namespace

std::string format_group_key(const std::vector<Attribute>& groups) {
  if (groups.empty()) return "NULL::pg_catalog.jsonb";
  return concat("(SELECT pg_catalog.to_jsonb(g.*) FROM (SELECT ", format_column_list(groups, "r."), ") g)");
}

std::string build_moves_query(const Target& target, std::optional<RunRange> range) {
  if (!range) {
    return build_stored_query(target, concat("(SELECT pg_catalog.max(run) FROM ",
                                             target.get_qualified_name(ObjectKind::runs), ")"));
  }
  if (range->from_run < 0 || range->from_run > range->to_run) {
    throw Error(ErrorCode::invalid_parameter, concat("\"from_run\" must be between 0 and \"to_run\" (",
                                                     range->to_run, "), not ", range->from_run));
  }
  if (range->to_run - range->from_run > 1) return build_history_query(target, *range);
  require_run(target, range->to_run);
  return build_stored_query(target, range->from_run == range->to_run ? "NULL" : concat(range->to_run));
}

PGC_SQL_FUNCTION(moves) {
  ResultSet result(fcinfo);
  std::optional<RunRange> range;
  if (PG_NARGS() == 3) range = {PG_GETARG_INT64(1), PG_GETARG_INT64(2)};
  with_spi([&] {
    const Target target(PG_GETARG_DATUM(0), Target::AccessMode::read);
    for_each_row(build_moves_query(target, range), [&](const Datum* values, const bool* nulls) {
      result.add_rows(1, 0, [&](size_t, TupleBuilder& row) {
        for (size_t column = 0; column < 5; ++column) row.add_datum(values[column], nulls[column]);
      });
    });
  });
  return 0;
}

}  // namespace pgc::pg
