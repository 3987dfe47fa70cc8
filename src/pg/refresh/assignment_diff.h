// In-memory hash join of the source's rows with the target's, and the resulting change set. The source may
// arrive in batches: call add_source_row() for each row, then match_pending_keys(), then set_new_clusters().
#pragma once

#include "pg/refresh/change_counts.h"
#include "pg/refresh/key_index.h"
#include "pg/refresh/server.h"
#include "pg/refresh/spi_statements.h"
#include "pg/refresh/target_schema.h"

namespace pgc::pg {

// Assigns dense ids to a run's groups. Without group_by there is one group, which has no values.
class GroupIndex {
 public:
  explicit GroupIndex(const std::vector<Attribute>& columns) : columns_(columns) {
    if (!columns.empty()) groups_.emplace(columns);
  }

  // May raise a PostgreSQL error, and allocate in the current context.
  uint32_t get_group_id(const Datum* values, const bool* nulls) {
    return groups_ ? groups_->get_or_add_group(values, nulls) : 0;
  }
  size_t group_count() const { return groups_ ? groups_->group_count() : 1; }
  std::span<const NullableDatum> get_values(size_t group) const {
    return groups_ ? groups_->get_key_values(group) : std::span<const NullableDatum>();
  }
  // For a message. Empty without group_by.
  std::string format_group(size_t group) const {
    return groups_ ? format_key_values(columns_, get_values(group)) : "";
  }
  // Requires group_by.
  GroupTable& get_table() { return groups_.value(); }

 private:
  std::vector<Attribute> columns_;
  std::optional<GroupTable> groups_;
};

// For each source row: the id of its key, its group and its cluster.
struct MatchedRows {
  Buffer<uint32_t> key_ids;
  Buffer<uint32_t> groups;
  Buffer<int32_t> clusters;
};

class AssignmentDiff {
 public:
  // Where the changes are written. They are counted in every case.
  enum class Destination { none, assignments, assignments_and_history };

  // `run_time` is the value of column `since` for changed rows. Keys are copied into the current memory
  // context.
  AssignmentDiff(const TargetSchema& schema, GroupIndex& groups, TimestampTz run_time,
                 Destination destination);
  // Must be called first. The target must be locked.
  void read_target();

  // `values` has the key columns, then the group columns. May raise a PostgreSQL error, and allocate in the
  // current context.
  void add_source_row(const Datum* values, const bool* nulls);
  // Returns the rows added since the last call, with their previous clusters. Throws on a duplicate key.
  MatchedRows match_pending_keys();
  // `matches` is a result of match_pending_keys() whose clusters have been updated.
  void set_new_clusters(const MatchedRows& matches);
  // Also deletes the target rows that no source row matched. The tables must exist, unless the destination is
  // none.
  ChangeCounts write_changes() &&;
  void discard_changes() &&;

 private:
  struct Entry {
    ItemPointerData tid;  // Invalid for a new key.
    bool is_matched;
    uint32_t group;
    int32_t cluster;
  };

  void record_row_change(uint32_t key_id, uint32_t group, int32_t cluster);
  void add_history_change(uint32_t key_id, bool is_removed, uint32_t group, int32_t cluster);
  void add_group_and_cluster(TupleBatch& batch, uint32_t group, int32_t cluster) const;
  void write_batch(TupleBatch batch, const std::string& statement) const;

  const TargetSchema& schema_;
  GroupIndex& groups_;
  TimestampTz run_time_;
  Destination destination_;
  KeyIndex keys_;
  // Indexed by key id.
  Buffer<Entry> entries_;
  Buffer<uint32_t> pending_groups_;
  TupleBatch inserts_;
  TupleBatch updates_;
  TupleBatch history_changes_;
  ChangeCounts change_counts_;
};

}  // namespace pgc::pg
