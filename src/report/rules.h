// Rule induction: for each cluster, a greedy search for a conjunction of at most `max_conditions`
// single-feature conditions that maximizes the F1 score.
#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "report/clustered_rows.h"

namespace pgc::report {

// NaN satisfies no condition, like NULL in SQL.
struct Condition {
  static constexpr double kUnbounded = std::numeric_limits<double>::infinity();
  static constexpr size_t kMaxCodes = 6;

  bool matches(double value) const {
    if (code_count == 0 && !is_negated) return (value > lower_bound) & (value <= upper_bound);
    if (code_count == 0) return (value <= lower_bound) | (value > upper_bound);
    return !std::isnan(value) && (std::ranges::find(get_codes(), value) != get_codes().end()) != is_negated;
  }
  std::span<const double> get_codes() const { return {codes.data(), code_count}; }

  uint32_t feature = 0;
  // For a numeric feature: the interval (lower_bound, upper_bound], or for a cyclic one its complement if
  // `is_negated`.
  double lower_bound = -kUnbounded;
  double upper_bound = kUnbounded;
  // For a category or a two-valued numeric feature: the value is in `codes`, or not in `codes` if
  // `is_negated`.
  std::array<double, kMaxCodes> codes{};
  size_t code_count = 0;
  bool is_negated = false;
};

struct ClusterRule {
  size_t cluster_index = 0;
  // The most discriminative condition is first. If empty, the rule selects every row.
  Buffer<Condition> conditions;
  // Features that must not be missing, or the conditions would select rows that the model skips.
  Buffer<uint32_t> required_features = {};
  // The weight of the skipped rows that the rule still selects.
  double skipped_weight = 0;
  // Over all rows that the rule selects.
  double precision = 0;
  double recall = 0;
};

// Returns one rule for each of the first `max_rules` nonempty clusters. Those of a monothetic model are
// exact, and ignore `max_conditions`.
std::vector<ClusterRule> find_rules(const ClusteredRows& clustered_rows, size_t max_conditions,
                                    size_t max_rules = SIZE_MAX);

}  // namespace pgc::report
