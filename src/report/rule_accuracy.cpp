#include "report/rule_accuracy.h"

#include <map>
#include <numeric>

#include "runtime/parallel.h"

namespace pgc::report {
namespace {

// A block of this many rows stays in cache while all rules are evaluated on it.
constexpr size_t kRowBlockSize = 256;
using RowBlock = std::array<uint32_t, kRowBlockSize>;

// Adds the weight of the rows that `rule` selects to sums[0], and of those in its cluster to sums[1].
// Overwrites `candidates`.
void add_selected_weights(const ClusteredRows& clustered_rows, const ClusterRule& rule,
                          std::span<uint32_t> candidates, double* sums) {
  const Points& rows = clustered_rows.get_rows();
  size_t count = candidates.size();
  for (const Condition& condition : rule.conditions) {
    for (const uint32_t row : candidates.first(std::exchange(count, 0))) {
      candidates[count] = row;
      count += condition.matches(rows[row][condition.feature]) ? 1 : 0;
    }
  }
  for (const uint32_t row : candidates.first(count)) {
    sums[0] += rows.weights[row];
    sums[1] += std::cmp_equal(clustered_rows.get_labels()[row], rule.cluster_index) ? rows.weights[row] : 0;
  }
}

// Greedily requires the feature that is missing in the largest number of selected `skipped` rows.
void exclude_skipped_rows(const Points& skipped, ClusterRule& rule) {
  constexpr size_t kMaxRequiredFeatures = 20;
  Buffer<uint32_t> selected;
  for_each_index({0, skipped.size()}, 64, [&](size_t row) {
    const auto is_satisfied = [&](const Condition& condition) {
      return condition.matches(skipped[row][condition.feature]);
    };
    if (std::ranges::all_of(rule.conditions, is_satisfied)) selected.push_back(row);
  });
  while (!selected.empty() && rule.required_features.size() < kMaxRequiredFeatures) {
    Buffer<size_t> missing_counts(skipped.dims(), 0);
    for_each_index({0, selected.size()}, skipped.dims(), [&](size_t i) {
      for (size_t f = 0; f < skipped.dims(); ++f)
        missing_counts[f] += std::isnan(skipped[selected[i]][f]) ? 1 : 0;
    });
    const size_t feature = std::ranges::max_element(missing_counts) - missing_counts.begin();
    if (missing_counts[feature] == 0) break;
    rule.required_features.push_back(feature);
    size_t kept_count = 0;
    for_each_index({0, selected.size()}, 16, [&](size_t i) {
      if (!std::isnan(skipped[selected[i]][feature])) selected[kept_count++] = selected[i];
    });
    selected.resize(kept_count);
  }
  for_each_index({0, selected.size()}, 4,
                 [&](size_t i) { rule.skipped_weight += skipped.weights[selected[i]]; });
}

void set_accuracy(const ClusteredRows& clustered_rows, const double* sums, ClusterRule& rule) {
  rule.precision = sums[1] / (sums[0] + rule.skipped_weight);
  rule.recall = std::min(1.0, sums[1] / clustered_rows.get_members().get_weight(rule.cluster_index));
}

void evaluate_by_scan(const ClusteredRows& clustered_rows, std::span<ClusterRule* const> rules) {
  const Buffer<double> sums = parallel_sums(
      clustered_rows.get_rows().size(), 16 * rules.size(), 2 * rules.size(),
      [&](IndexRange block, double* partial) {
        RowBlock row_block{};
        for (size_t first = block.begin; first < block.end; first += kRowBlockSize) {
          const std::span<uint32_t> candidates(row_block.data(), std::min(kRowBlockSize, block.end - first));
          for (size_t r = 0; r < rules.size(); ++r) {
            std::iota(candidates.begin(), candidates.end(), first);
            add_selected_weights(clustered_rows, *rules[r], candidates, partial + 2 * r);
          }
        }
      });
  for (size_t r = 0; r < rules.size(); ++r) set_accuracy(clustered_rows, &sums[2 * r], *rules[r]);
}

// Each of `rules` must have a range condition on `feature`.
void evaluate_by_index(const ClusteredRows& clustered_rows, uint32_t feature,
                       std::span<ClusterRule* const> rules) {
  const Points& rows = clustered_rows.get_rows();
  const SortedColumnIndex index(rows[0] + feature, rows.size(), rows.dims());
  run_parallel_tasks(rules.size(), [&](size_t r) {
    const Condition& range = *std::ranges::find(rules[r]->conditions, feature, &Condition::feature);
    const std::span<const uint32_t> matching_rows = index.find_range(range.lower_bound, range.upper_bound);
    std::array<double, 2> sums{};
    for_each_block({0, matching_rows.size()}, 128, [&](IndexRange block) {
      Buffer<uint32_t> candidates(matching_rows.subspan(block.begin, block.size()));
      add_selected_weights(clustered_rows, *rules[r], candidates, sums.data());
    });
    set_accuracy(clustered_rows, sums.data(), *rules[r]);
  });
}

}  // namespace

void compute_precision_recall(const ClusteredRows& clustered_rows, const RuleSample& sample,
                              std::span<ClusterRule> rules) {
  // Sorting all rows by a feature costs about as much as this many scans.
  constexpr size_t kMinRulesForIndex = 32;
  run_parallel_tasks(rules.size(),
                     [&](size_t r) { exclude_skipped_rows(clustered_rows.get_skipped_rows(), rules[r]); });
  std::map<uint32_t, Buffer<ClusterRule*>> rules_by_feature;
  Buffer<ClusterRule*> scanned_rules;
  for_each_index({0, rules.size()}, 1024, [&](size_t r) {
    const Condition* range = sample.find_most_selective(rules[r].conditions);
    (range != nullptr ? rules_by_feature[range->feature] : scanned_rules).push_back(&rules[r]);
  });
  for (const auto& [feature, feature_rules] : rules_by_feature)
    feature_rules.size() >= kMinRulesForIndex ? evaluate_by_index(clustered_rows, feature, feature_rules)
                                              : scanned_rules.append(feature_rules);
  evaluate_by_scan(clustered_rows, scanned_rules);
}

}  // namespace pgc::report
