// Writes a run to the clusters and runs tables. The results of the groups wait in batches that spill to disk,
// so that their models need not all be in memory.
#pragma once

#include "pg/refresh/run_history.h"
#include "pg/refresh/target_settings.h"

namespace pgc::pg {

struct GroupSummary {
  bool has_model;
  bool is_refitted;
  bool stores_training_rows;
  double mean_silhouette;
};

struct RefreshRun {
  int64_t number = 0;
  TimestampTz started_at = 0;
  int64_t duration_microseconds = 0;
  size_t min_non_null_count = 0;
  ChangeCounts change_counts = {};
  // Indexed by group.
  Buffer<GroupSummary> groups = {};
  // These two are set only without group_by.
  std::shared_ptr<const Model> model = nullptr;
  std::string reason = {};
  // In a dry run, the error that would stop the run.
  std::optional<Message> violation = {};
};

class RunWriter {
 public:
  RunWriter(const TargetSchema& schema, const GroupIndex& groups, const RunHistory& history, Oid model_type);

  // Call it for every group, in ascending order.
  void add_group(size_t group, const GroupRefreshResult& result);
  // Removes the groups that have been added.
  void clear();

  // Each of these must be called once, in this order.
  void write_clusters();
  // Also deletes all but the last `keep_runs` runs, and strips the training rows from the previous run's
  // models.
  void write_run(const RefreshRun& run, const TargetSettings& settings);

 private:
  TupleBatch make_cluster_batch() const;
  TupleBatch make_state_batch() const;
  void add_clusters(size_t group, const GroupRefreshResult& result);
  // Calls `consume`, which may raise a PostgreSQL error, with a datum that is freed afterward.
  void with_model_datum(const Json& model, const std::function<void(Datum)>& consume);
  std::string format_group_condition(std::string_view other_column) const;
  void strip_old_models();

  const TargetSchema& schema_;
  const GroupIndex& groups_;
  const RunHistory& history_;
  Oid model_type_;
  MemoryContext scratch_;
  TupleBatch clusters_;
  // For each group: its model, fingerprint, baseline and reason.
  TupleBatch states_;
  size_t max_model_bytes_ = 0;
};

// May raise a PostgreSQL error.
Datum make_interval_datum(int64_t microseconds);

}  // namespace pgc::pg
