// The arguments that a target remembers. Each run stores them in its rows of the runs table, so they are part
// of every dump, and pruning never removes them. The key and the groups are those of the tables.
#pragma once

#include "pg/input/column_roles.h"
#include "pg/refresh/target.h"
#include "refresh/guard.h"
#include "runtime/json.h"

namespace pgc::pg {

inline constexpr double kDefaultMaxLoss = 0.5;

struct TargetSettings {
  using Names = std::vector<std::string>;

  // Those of the last run, or the defaults for a new target. Requires with_spi.
  static TargetSettings read(const Target& target);
  Json save() const;

  // Takes keep_runs, max_loss, max_moved and history from the call, if it specifies them.
  void apply_options(const Arguments& arguments);
  // Takes weight, must_link and seed_labels from the completed arguments.
  void apply_role_columns(const Arguments& arguments);
  bool has_same_role_columns(const TargetSettings& other) const;
  // Takes the columns of a call that fits. `feature_columns` are its features, or the columns of its pairs.
  void apply_columns(const Arguments& arguments, const Source& source,
                     const std::vector<Attribute>& feature_columns);

  // Empty before the first run.
  Names features;
  Names exclude;
  // The source's columns that were not features. Unknown in format version 1.
  std::optional<Names> other_columns;
  std::optional<std::string> weight;
  std::optional<std::string> must_link;
  std::optional<std::string> seed_labels;
  bool is_precomputed = false;
  // Nullopt retains all runs: format version 1 did not record this value.
  std::optional<int64_t> keep_runs = 30;
  double max_loss = kDefaultMaxLoss;
  double max_moved = kDefaultMaxMoved;
  bool has_history = false;
  // False if these are inferred from the model of a run in format version 1.
  bool is_recorded = true;
};

// A copy of `call` in which the omitted features, key, group_by, weight, must_link and seed_labels are those
// of the target. Throws if the source lacks a remembered column.
FunctionCallInfo complete_arguments(FunctionCallInfo call, const Target& target,
                                    const TargetSettings& settings, const Source& source);

// Reports what the remembered settings do that the call does not show: a guard that is off, a new column that
// is not a feature, and runs that are never deleted.
void send_settings_notices(const Arguments& arguments, const Target& target, const TargetSettings& previous,
                           const TargetSettings& current, const ColumnRoles& roles);

}  // namespace pgc::pg
