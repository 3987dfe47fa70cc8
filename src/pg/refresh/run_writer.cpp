#include "pg/refresh/run_writer.h"

#include "pg/bridge/memory_context.h"
#include "pg/bridge/text.h"
#include "pg/types/model_datum.h"

namespace pgc::pg {
namespace {

using ObjectKind = Target::ObjectKind;

// While a model is inserted, the batch, the executor and the toaster each copy it.
constexpr size_t kModelCopyCount = 4;
constexpr size_t kStateColumnCount = 4;

// May raise a PostgreSQL error.
Datum make_jsonb_datum(const Buffer<char>& text) {
  return DirectFunctionCall1(jsonb_in, CStringGetDatum(convert_from_utf8({text.data(), text.size()})));
}

}  // namespace

Datum make_interval_datum(int64_t microseconds) {
  auto* interval = static_cast<Interval*>(palloc0(sizeof(Interval)));
  interval->time = microseconds;
  return PointerGetDatum(interval);
}

RunWriter::RunWriter(const TargetSchema& schema, const GroupIndex& groups, const RunHistory& history,
                     Oid model_type)
    : schema_(schema),
      groups_(groups),
      history_(history),
      model_type_(model_type),
      scratch_(create_temporary_context(CurrentMemoryContext)),
      clusters_(make_cluster_batch()),
      states_(make_state_batch()) {}

// The columns are cluster, name, size, retired, group_number and whether it is renamed, then the groups.
TupleBatch RunWriter::make_cluster_batch() const {
  std::vector<Oid> types{INT4OID, TEXTOID, FLOAT8OID, BOOLOID, INT4OID, BOOLOID};
  for (const Attribute& group : schema_.get_metadata_group_columns()) types.push_back(group.type);
  return TupleBatch(types);
}

TupleBatch RunWriter::make_state_batch() const {
  return TupleBatch(std::array<Oid, kStateColumnCount>{model_type_, INT8OID, TEXTOID, TEXTOID});
}

void RunWriter::clear() {
  std::exchange(clusters_, make_cluster_batch()).discard();
  std::exchange(states_, make_state_batch()).discard();
}

void RunWriter::with_model_datum(const Json& model, const std::function<void(Datum)>& consume) {
  const size_t model_bytes = model.get_view().get_payload().size();
  MemoryContext previous_context = MemoryContextSwitchTo(scratch_);
  const Datum datum = make_datum(model);
  MemoryContextSwitchTo(previous_context);
  const MemoryReservation copies(kModelCopyCount * model_bytes);
  max_model_bytes_ = std::max(max_model_bytes_, model_bytes);
  call_postgres([&] { with_temporary_context(scratch_, [&] { consume(datum); }); });
}

void RunWriter::add_group(size_t group, const GroupRefreshResult& result) {
  const GroupState& state = result.state;
  const auto add_state = [&](Datum model) {
    states_.add(model, !state.model).add(UInt64GetDatum(state.fingerprint.value_or(0)), !state.fingerprint);
    states_.add(make_text_datum(state.baseline), state.baseline.empty());
    states_.add(make_text_datum(result.reason), result.reason.empty());
  };
  if (!state.model) return call_postgres([&] { with_temporary_context(scratch_, [&] { add_state(0); }); });
  with_model_datum(state.model->save(), add_state);
  add_clusters(group, result);
}

// The clusters of a group that has no usable rows are retired until it has some again.
void RunWriter::add_clusters(size_t group, const GroupRefreshResult& result) {
  const std::vector<Cluster>& clusters = result.state.model->get_clusters();
  const bool is_retired = result.cluster_sizes.empty();
  for_each_index({0, clusters.size()}, 1024, [&](size_t c) {
    const Cluster& cluster = clusters[c];
    call_postgres([&] {
      with_temporary_context(scratch_, [&] {
        clusters_.add(Int32GetDatum(cluster.number))
            .add(cluster.name ? make_text_datum(*cluster.name) : 0, !cluster.name);
        clusters_.add(Float8GetDatum(is_retired ? 0 : result.cluster_sizes[c])).add(BoolGetDatum(is_retired));
        clusters_.add(Int32GetDatum(history_.get_group_number(group)));
        clusters_.add(BoolGetDatum(std::ranges::binary_search(result.renamed_clusters, cluster.number)));
        clusters_.add(groups_.get_values(group));
      });
    });
  });
}

std::string RunWriter::format_group_condition(std::string_view other_column) const {
  return schema_.is_grouped() ? concat(" AND t.group_number", kEquals, other_column) : "";
}

// A name is written only for a new cluster or a new seed label, so that an edit made during the run is not
// lost. A cluster that has left the model stays if it has a name, unless the user has removed its group from
// the runs table.
void RunWriter::write_clusters() {
  const Target& target = schema_.get_target();
  const std::string table = target.get_qualified_name(ObjectKind::clusters);
  const std::string retired = schema_.get_added_columns().retired;
  const std::string join_condition = concat("t.cluster", kEquals, "b.v1", format_group_condition("b.v5"));
  const std::string is_not_in_model = concat("NOT EXISTS (SELECT FROM batch b WHERE ", join_condition, ")");
  std::string group_values;
  for (size_t g = 0; g < schema_.get_group_columns().size(); ++g) group_values += concat("b.v", g + 7, ", ");
  const size_t row_count = clusters_.row_count();
  std::move(clusters_).execute_statements(
      {concat("DELETE FROM ", table, " t WHERE ", is_not_in_model,
              " AND (t.name IS NULL OR NOT EXISTS (SELECT FROM ", target.get_qualified_name(ObjectKind::runs),
              " r WHERE r.run", kEquals, history_.get_last_run_number(),
              format_group_condition("r.group_number"), "))"),
       concat("UPDATE ", table, " t SET size = 0, ", retired, " = true WHERE NOT t.", retired, " AND ",
              is_not_in_model),
       concat("UPDATE ", table, " t SET size = b.v3, ", retired, " = b.v4 FROM batch b WHERE ",
              join_condition, " AND (t.size OPERATOR(pg_catalog.<>) b.v3 OR t.", retired,
              " OPERATOR(pg_catalog.<>) b.v4)"),
       concat("UPDATE ", table, " t SET name = b.v2 FROM batch b WHERE b.v6 AND ", join_condition),
       concat("INSERT INTO ", table, " (", format_column_prefix(schema_.get_metadata_group_columns()),
              schema_.is_grouped() ? "group_number, " : "", "cluster, name, size, ", retired, ") SELECT ",
              group_values, schema_.is_grouped() ? "b.v5, " : "",
              "b.v1, b.v2, b.v3, b.v4 FROM batch b WHERE NOT EXISTS (SELECT FROM ", table, " t WHERE ",
              join_condition, ")")},
      row_count);
}

void RunWriter::strip_old_models() {
  TupleBatch batch(std::array<Oid, 2>{model_type_, INT4OID});
  history_.for_each_stripped_model([&](size_t group, const Json& model) {
    with_model_datum(
        model, [&](Datum datum) { batch.add(datum).add(Int32GetDatum(history_.get_group_number(group))); });
  });
  const size_t row_count = batch.row_count();
  const std::string statement = concat("UPDATE ", schema_.get_target().get_qualified_name(ObjectKind::runs),
                                       " t SET model = b.v1 FROM batch b WHERE t.run", kEquals,
                                       history_.get_last_run_number(), format_group_condition("b.v2"));
  std::move(batch).execute_statements(std::vector(row_count > 0 ? 1 : 0, statement), row_count);
}

void RunWriter::write_run(const RefreshRun& run, const TargetSettings& settings) {
  const std::string table = schema_.get_target().get_qualified_name(ObjectKind::runs);
  if (settings.keep_runs && run.number > *settings.keep_runs)
    execute_statement(concat("DELETE FROM ", table, " WHERE run OPERATOR(pg_catalog.<=) ",
                             run.number - *settings.keep_runs));
  strip_old_models();

  std::vector<Oid> types = get_column_types(
      schema_.get_metadata_group_columns(),
      {INT8OID, TIMESTAMPTZOID, INTERVALOID, INT8OID, INT8OID, INT8OID, INT8OID, INT8OID, BOOLOID, FLOAT8OID,
       model_type_, INT8OID, TEXTOID, TEXTOID, JSONBOID, INT8OID, JSONBOID});
  if (schema_.is_grouped()) types.push_back(INT4OID);
  TupleBatch batch(types);
  const MemoryReservation model_copies(kModelCopyCount * max_model_bytes_);
  const Buffer<char> settings_text = settings.save().serialize();
  const Datum settings_datum = call_postgres([&] { return make_jsonb_datum(settings_text); });
  size_t group_count = 0;
  std::move(states_).for_each_row([&](const Datum* state, const bool* nulls) {
    const size_t group = group_count++;
    const GroupSummary& summary = run.groups[group];
    const ChangeCounts::Counts counts = run.change_counts.get_group_counts(group);
    if (schema_.is_grouped() && !summary.has_model && counts.row_count + counts.removed_count == 0) return;
    const Buffer<char> moves = run.change_counts.build_moves_json(group).serialize();
    call_postgres([&] {
      with_temporary_context(scratch_, [&] {
        batch.add(groups_.get_values(group)).add(Int64GetDatum(run.number));
        batch.add(TimestampTzGetDatum(run.started_at)).add(make_interval_datum(run.duration_microseconds));
        for (const size_t count : {counts.row_count, counts.skipped_count, counts.moved_count,
                                   counts.added_count, counts.removed_count})
          batch.add(UInt64GetDatum(count));
        batch.add(BoolGetDatum(summary.is_refitted))
            .add(Float8GetDatum(summary.mean_silhouette), std::isnan(summary.mean_silhouette));
        for (size_t column = 0; column < kStateColumnCount; ++column) batch.add(state[column], nulls[column]);
        batch.add(make_jsonb_datum(moves)).add(UInt64GetDatum(run.min_non_null_count)).add(settings_datum);
        if (schema_.is_grouped()) batch.add(Int32GetDatum(history_.get_group_number(group)));
      });
    });
  });
  const AddedColumns added = schema_.get_added_columns();
  const size_t row_count = batch.row_count();
  std::move(batch).execute_statements(
      {concat(
          "INSERT INTO ", table, " (", format_column_prefix(schema_.get_metadata_group_columns()),
          "run, started_at, duration, rows, rows_skipped, rows_moved, rows_added, rows_removed, refitted, "
          "quality, model, fingerprint, ",
          added.baseline, ", ", added.reason, ", moves, least_filled, ", added.settings,
          schema_.is_grouped() ? ", group_number" : "", ") SELECT * FROM batch")},
      row_count);
}

}  // namespace pgc::pg
