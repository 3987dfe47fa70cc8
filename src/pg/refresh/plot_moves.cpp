// cluster.plot_moves.
#include "pg/bridge/text.h"
#include "pg/input/common_arguments.h"
#include "pg/refresh/moves.h"
#include "pg/refresh/spi_statements.h"
#include "report/plots/moves_plot.h"

namespace pgc::pg {
namespace {

// Adds to each move the current names of its clusters, and its group as text.
std::string build_named_moves_query(const Target& target, std::optional<RunRange> range) {
  const std::string names =
      concat("(SELECT r.cluster, r.name::pg_catalog.text, ", format_group_key(target.get_group_columns()),
             " AS group_key FROM ", target.get_qualified_name(Target::ObjectKind::clusters), " r)");
  const auto format_join = [&](std::string_view alias, std::string_view column) {
    return concat(" LEFT JOIN ", names, " ", alias, " ON ", alias, ".cluster", kEquals, "m.", column,
                  " AND COALESCE(", alias, ".group_key, 'null')", kEquals, "COALESCE(m.group_key, 'null')");
  };
  return concat(
      "SELECT m.from_cluster, a.name, m.to_cluster, b.name, m.rows, m.change, m.group_key::pg_catalog.text, "
      "(SELECT pg_catalog.string_agg(COALESCE(value, 'NULL'), ', ') FROM "
      "pg_catalog.jsonb_each_text(m.group_key))"
      " FROM (",
      build_moves_query(target, range), ") m(from_cluster, to_cluster, rows, change, group_key)",
      format_join("a", "from_cluster"), format_join("b", "to_cluster"));
}

// `values` is a row of build_named_moves_query.
void add_named_move(report::MovesPlot& plot, const Datum* values, const bool* nulls) {
  enum Column { kFromCluster, kFromName, kToCluster, kToName, kRows, kChange, kGroupKey, kGroupLabel };
  using Kind = report::MoveEndpoint::Kind;
  const auto read_text = [&](int column) {
    return nulls[column] ? "" : truncate_text(get_text(values[column]), 1000);
  };
  const auto read_endpoint = [&](int cluster_column, int name_column) -> report::MoveEndpoint {
    if (nulls[cluster_column]) return {Kind::unassigned};
    return {Kind::cluster, read_text(kGroupLabel), read_text(kGroupKey),
            DatumGetInt32(values[cluster_column]),
            nulls[name_column] ? std::nullopt : std::optional(read_text(name_column))};
  };
  const std::string change = read_text(kChange);
  plot.add_move(
      change == "added"       ? report::MoveEndpoint{Kind::added}
      : change == "regrouped" ? report::MoveEndpoint{Kind::other_group}
                              : read_endpoint(kFromCluster, kFromName),
      change == "removed" ? report::MoveEndpoint{Kind::removed} : read_endpoint(kToCluster, kToName),
      nulls[kRows] ? 0 : DatumGetInt64(values[kRows]));
}

}  // namespace

PGC_SQL_FUNCTION(plot_moves) {
  std::optional<RunRange> range;
  if (PG_NARGS() == 3) range = {PG_GETARG_INT64(1), PG_GETARG_INT64(2)};
  const ExecutionContext context = create_execution_context();
  report::MovesPlot plot;
  with_spi([&] {
    const Target target(PG_GETARG_DATUM(0), Target::AccessMode::read);
    for_each_row(build_named_moves_query(target, range),
                 [&](const Datum* values, const bool* nulls) { add_named_move(plot, values, nulls); });
  });
  return make_text_result(
      plot.render_svg(range ? concat("Moves from run ", range->from_run, " to run ", range->to_run)
                            : "Moves in the last run"));
}

}  // namespace pgc::pg
