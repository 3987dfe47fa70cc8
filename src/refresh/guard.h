// The evidence for the `max_moved` guard of cluster.refresh. docs/refresh-decisions.md specifies the rules.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/error.h"

namespace pgc {

inline constexpr double kDefaultMaxMoved = 0.25;

struct FeatureFinding {
  // 0 for drift that does not stop a run. Otherwise, the higher the rank, the more severe the fault.
  int fault_rank = 0;
  double severity = 0;
  // `feature "spend" has become constant at 0`
  std::string text;
  // Set by GuardFindings::merge.
  std::string group_label = {};

  auto operator<=>(const FeatureFinding&) const = default;
};

struct GuardFindings {
  // `before` and `after` are the cluster numbers of the same rows. A row that is skipped in either run has
  // not moved: `max_loss` covers those.
  void add_moves(std::span<const int32_t> before, std::span<const int32_t> after);
  // Adds the findings of one group; the order of the calls does not matter. `group_label` is text such as
  // `(country)=(FR)`, or empty without group_by.
  void merge(const GuardFindings& group, std::string_view group_label);
  // Whether merge() would use the label of `group`, so that a caller can avoid formatting it.
  bool requires_label(const GuardFindings& group) const;

  bool has_fault() const { return feature && feature->fault_rank > 0; }
  // The message of the error (ErrorCode::data_exception) that must stop the run, if any.
  std::optional<Message> find_violation(double max_moved) const;

  // The rows that have a cluster or are noise in this run, and those of them whose cluster has changed.
  size_t row_count = 0;
  size_t moved_count = 0;
  // The feature with the most severe fault, or else with the largest drift.
  std::optional<FeatureFinding> feature = {};
};

}  // namespace pgc
