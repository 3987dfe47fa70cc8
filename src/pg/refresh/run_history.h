// Reads the last run from the runs and clusters tables. Each run has a row for every group that has ever had
// a model, so a run depends only on the last run. Models are loaded for a range of groups at a time.
#pragma once

#include "pg/refresh/assignment_diff.h"
#include "pg/refresh/data_loss_guard.h"
#include "refresh/group_refresher.h"

namespace pgc::pg {

class RunHistory {
 public:
  // Gives the groups of the last run the first ids of `groups`.
  RunHistory(const TargetSchema& schema, GroupIndex& groups);

  // Raises a serialization failure if a later run has committed that the snapshot does not include.
  void require_latest_run() const;

  // 0 before the first run.
  int64_t get_last_run_number() const { return last_run_; }
  TimestampTz get_last_start_time() const { return last_start_time_; }
  std::optional<UsableRowCounts> get_previous_counts() const {
    return last_run_ > 0 ? std::optional(previous_counts_) : std::nullopt;
  }
  size_t get_usable_count(size_t group) const {
    return group < previous_groups_.size() ? previous_groups_[group].usable_count : 0;
  }
  // Has a model only while that is loaded.
  const GroupState& get_previous_state(size_t group) const {
    return group < previous_groups_.size() ? previous_groups_[group].state : empty_state_;
  }
  // The group with the most usable rows among those that have a model.
  std::optional<size_t> find_largest_group() const;
  // Identifies the group in the primary keys, which cannot contain a NULL group value.
  int32_t get_group_number(size_t group) const;

  // Loads the models that are not loaded yet, with the names from the clusters table.
  void load_models(IndexRange groups);
  // Different threads may release different groups.
  void release_models(IndexRange groups);
  // Whether a model that has been loaded stores training rows.
  bool has_training_row_models() const {
    return std::ranges::any_of(previous_groups_, &PreviousGroupState::stores_training_rows);
  }
  // From now on, a model that stores training rows is loaded without its fitted state.
  void omit_training_rows();
  // Releases the models of `groups`, and reloads the training rows of those that `results` reuses.
  void finish_groups(IndexRange groups, std::span<GroupRefreshResult> results);
  // Calls callback(group, model) for each model that stores training rows, with those rows removed.
  void for_each_stripped_model(const std::function<void(size_t, const Json&)>& callback) const;

 private:
  struct PreviousGroupState {
    GroupState state;
    std::shared_ptr<Model> model;
    std::shared_ptr<Model> pre_fault_model;
    bool has_model = false;
    bool stores_training_rows = false;
    size_t usable_count = 0;
    int32_t group_number = 0;
  };

  int64_t query_max_run() const;
  void read_last_run();
  void validate_clusters();
  IndexRange clamp_range(IndexRange groups) const;
  std::string format_range_condition(IndexRange groups) const;
  // Calls callback(group, model, baseline) for each stored model of the last run.
  void for_each_model(IndexRange groups,
                      const std::function<void(size_t, Datum, NullableDatum)>& callback) const;
  void set_model(size_t group, Model model);
  void load_pre_fault_models(IndexRange groups);
  void read_cluster_names(IndexRange groups);
  std::string_view get_group_number_column() const {
    return schema_.is_grouped() ? "group_number::integer" : "0::integer";
  }

  const TargetSchema& schema_;
  GroupIndex& groups_;
  int64_t last_run_ = 0;
  TimestampTz last_start_time_ = 0;
  UsableRowCounts previous_counts_;
  // Indexed by group, and so in ascending order of group number.
  std::vector<PreviousGroupState> previous_groups_;
  MemoryReservation memory_;
  bool omits_training_rows_ = false;
  GroupState empty_state_;
  int32_t max_group_number_ = 0;
};

}  // namespace pgc::pg
