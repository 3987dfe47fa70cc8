#include "pg/refresh/assignment_diff.h"

#include "model/model.h"
#include "pg/bridge/error_boundary.h"
#include "pg/refresh/assignment_history.h"
#include "pg/refresh/target_scan.h"
#include "runtime/execution_context.h"

namespace pgc::pg {
namespace {

using ObjectKind = Target::ObjectKind;

// A change tuple has the row's identifier (key or ctid), then its non-key group columns, its cluster and the
// timestamp.
std::vector<Oid> make_change_types(std::vector<Oid> types, const TargetSchema& schema) {
  std::ranges::copy(get_column_types(schema.get_non_key_group_columns(), {INT4OID, TIMESTAMPTZOID}),
                    std::back_inserter(types));
  return types;
}

// Calls body(i) for each i in [0, count). `body` may raise a PostgreSQL error.
template <class Body>
void for_each_index_guarded(size_t count, const Body& body) {
  for_each_block({0, count}, 128, [&](IndexRange block) {
    call_postgres([&] {
      for (size_t i = block.begin; i < block.end; ++i) body(i);
    });
  });
}

}  // namespace

AssignmentDiff::AssignmentDiff(const TargetSchema& schema, GroupIndex& groups, TimestampTz run_time,
                               Destination destination)
    : schema_(schema),
      groups_(groups),
      run_time_(run_time),
      destination_(destination),
      keys_(schema.get_key_columns()),
      inserts_(make_change_types(get_column_types(schema.get_key_columns(), {}), schema)),
      updates_(make_change_types({TIDOID}, schema)),
      history_changes_(make_change_types(get_column_types(schema.get_key_columns(), {BOOLOID}), schema)) {}

void AssignmentDiff::read_target() {
  if (!schema_.get_target().exists()) return;
  std::vector<Attribute> columns = schema_.get_key_columns();
  const size_t first_group_column = columns.size();
  columns.insert(columns.end(), schema_.get_group_columns().begin(), schema_.get_group_columns().end());
  const size_t cluster_column = columns.size();
  columns.push_back({"cluster", INT4OID});
  for_each_target_row(schema_.get_target(), columns, [&](const Datum* values, const bool* nulls) {
    keys_.add(values, nulls);
    entries_.push_back({*reinterpret_cast<ItemPointer>(DatumGetPointer(values[cluster_column + 1])), false,
                        groups_.get_group_id(values + first_group_column, nulls + first_group_column),
                        nulls[cluster_column] ? kSkippedRow : DatumGetInt32(values[cluster_column])});
  });
  keys_.extract_ids();
  if (keys_.key_count() != entries_.size()) {
    throw Error(ErrorCode::object_not_in_prerequisite_state,
                concat(schema_.get_target().get_display_name(ObjectKind::assignments),
                       " has keys that are equal under the source's collation"),
                schema_.get_target().get_reset_hint());
  }
}

void AssignmentDiff::add_source_row(const Datum* values, const bool* nulls) {
  keys_.add(values, nulls);
  const size_t first_group_column = schema_.get_key_columns().size();
  pending_groups_.push_back(groups_.get_group_id(values + first_group_column, nulls + first_group_column));
}

MatchedRows AssignmentDiff::match_pending_keys() {
  MatchedRows matches{keys_.extract_ids(), std::move(pending_groups_), {}};
  matches.clusters.resize(matches.key_ids.size());
  for_each_index({0, matches.key_ids.size()}, 32, [&](size_t row) {
    const uint32_t key_id = matches.key_ids[row];
    if (key_id == entries_.size()) entries_.push_back({{}, false, matches.groups[row], kSkippedRow});
    Entry& entry = entries_[key_id];
    if (std::exchange(entry.is_matched, true)) {
      throw Error(ErrorCode::unique_violation,
                  concat("duplicate key ", keys_.format_key(key_id), " in the source"),
                  "For a composite key, specify all of its columns: key => '{a,b}'.");
    }
    matches.clusters[row] = entry.group == matches.groups[row] ? entry.cluster : kSkippedRow;
  });
  return matches;
}

void AssignmentDiff::set_new_clusters(const MatchedRows& matches) {
  const ProgressPhase phase("comparing rows");
  for_each_index_guarded(matches.key_ids.size(), [&](size_t row) {
    record_row_change(matches.key_ids[row], matches.groups[row], matches.clusters[row]);
  });
}

void AssignmentDiff::record_row_change(uint32_t key_id, uint32_t group, int32_t cluster) {
  const Entry& entry = entries_[key_id];
  change_counts_.count_row(group, cluster);
  const bool is_added = !ItemPointerIsValid(&entry.tid);
  if (!is_added && entry.group == group && entry.cluster == cluster) return;
  change_counts_.count_change(group,
                              is_added               ? ChangeKind::added
                              : entry.group != group ? ChangeKind::regrouped
                                                     : ChangeKind::moved,
                              entry.cluster, cluster);
  if (destination_ == Destination::none) return;
  add_group_and_cluster(
      is_added ? inserts_.add(keys_.get_key_values(key_id)) : updates_.add(PointerGetDatum(&entry.tid)),
      group, cluster);
  add_history_change(key_id, false, group, cluster);
}

void AssignmentDiff::add_history_change(uint32_t key_id, bool is_removed, uint32_t group, int32_t cluster) {
  if (destination_ != Destination::assignments_and_history) return;
  add_group_and_cluster(history_changes_.add(keys_.get_key_values(key_id)).add(BoolGetDatum(is_removed)),
                        group, cluster);
}

void AssignmentDiff::add_group_and_cluster(TupleBatch& batch, uint32_t group, int32_t cluster) const {
  for (const Attribute& column : schema_.get_non_key_group_columns())
    batch.add(groups_.get_values(group).subspan(column.index, 1));
  batch.add(Int32GetDatum(cluster), cluster == kSkippedRow).add(TimestampTzGetDatum(run_time_));
}

void AssignmentDiff::write_batch(TupleBatch batch, const std::string& statement) const {
  // With a low row estimate the planner fetches each row by its ctid, which is faster than a second scan for
  // any actual row count.
  constexpr size_t kPlannedRowCount = 10;
  const size_t row_count = batch.row_count();
  const size_t written_count =
      std::move(batch).execute_statements(std::vector(row_count > 0 ? 1 : 0, statement), kPlannedRowCount);
  if (written_count == row_count) return;
  throw Error(ErrorCode::object_not_in_prerequisite_state,
              concat("could not apply all changes to ",
                     schema_.get_target().get_display_name(ObjectKind::assignments)),
              "Check the table for a trigger, rule, or policy that suppresses or modifies rows.",
              concat("The statement affected ", written_count, " of ", format_count(row_count, "row"), "."));
}

void AssignmentDiff::discard_changes() && {
  for (TupleBatch* batch : {&inserts_, &updates_, &history_changes_}) std::move(*batch).discard();
}

ChangeCounts AssignmentDiff::write_changes() && {
  const ProgressPhase phase("writing rows");
  TupleBatch deletes(std::array<Oid, 1>{TIDOID});
  for_each_index_guarded(entries_.size(), [&](size_t key_id) {
    const Entry& entry = entries_[key_id];
    if (entry.is_matched) return;
    change_counts_.count_change(entry.group, ChangeKind::removed, entry.cluster, kSkippedRow);
    if (destination_ != Destination::none) deletes.add(PointerGetDatum(&entry.tid));
    add_history_change(key_id, true, entry.group, entry.cluster);
  });

  const std::string table = schema_.get_target().get_qualified_name(ObjectKind::assignments);
  const std::string tid_join = concat(" batch b WHERE t.ctid", kEquals, "b.v1");
  std::string set_clause;
  size_t column = 1;
  for (const Attribute& group : schema_.get_non_key_group_columns())
    set_clause += concat(quote_sql_identifier(group.name), " = b.v", ++column, ", ");
  set_clause +=
      concat("cluster = b.v", column + 1, ", since = b.v", column + 2, ", previous_cluster = t.cluster");
  write_batch(std::move(deletes), concat("DELETE FROM ONLY ", table, " t USING", tid_join));
  write_batch(std::move(updates_), concat("UPDATE ONLY ", table, " t SET ", set_clause, " FROM", tid_join));
  write_batch(std::move(inserts_),
              concat("INSERT INTO ", table, " (", format_column_prefix(schema_.get_key_columns()),
                     format_column_prefix(schema_.get_non_key_group_columns()),
                     "cluster, since) SELECT * FROM batch"));
  write_history_changes(schema_, std::move(history_changes_), entries_.size());
  return std::move(change_counts_);
}

}  // namespace pgc::pg
