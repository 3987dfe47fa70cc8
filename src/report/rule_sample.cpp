#include "report/rule_sample.h"

#include <cmath>
#include <numeric>

#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::report {
namespace {

// The runs of equal values, as index ranges in `order`.
Buffer<IndexRange> find_equal_runs(const Buffer<double>& values, std::span<const uint32_t> order) {
  Buffer<IndexRange> runs;
  for_each_index({0, order.size()}, 16, [&](size_t i) {
    if (runs.empty() || values[order[i]] != values[order[runs.back().begin]]) runs.push_back({i, i});
    runs.back().end = i + 1;
  });
  return runs;
}

void bin_values(const Feature& feature, std::span<const uint32_t> order, BinnedFeature& binned) {
  const Buffer<double>& values = binned.values;
  Buffer<IndexRange> runs = find_equal_runs(values, order);
  binned.bins.assign(values.size(), BinnedFeature::kMissing);
  const auto assign_bin = [&](IndexRange run, size_t bin) {
    for (size_t i = run.begin; i < run.end; ++i) binned.bins[order[i]] = bin;
  };
  if (feature.is_categorical()) {
    sort_by(runs, 8, [](IndexRange a, IndexRange b) {
      return std::pair(b.size(), a.begin) < std::pair(a.size(), b.begin);
    });
    for_each_index({0, runs.size()}, 128, [&](size_t r) {
      const double code = values[order[runs[r].begin]];
      // A level unseen during the fit has no stored text to use in a rule.
      const bool has_own_bin = binned.bin_edges.size() < BinnedFeature::kMaxBins &&
                               feature.levels->find_level(code) != CategoryLevels::kUnseen;
      assign_bin(runs[r], has_own_bin ? binned.bin_edges.size() : BinnedFeature::kRare);
      if (has_own_bin) binned.bin_edges.push_back(code);
    });
    return;
  }
  const size_t min_bin_size =
      runs.size() <= BinnedFeature::kMaxBins ? 1 : values.size() / BinnedFeature::kMaxBins + 1;
  size_t bin_size = min_bin_size;
  for_each_index({0, runs.size()}, 32, [&](size_t r) {
    if (bin_size >= min_bin_size) {
      binned.bin_edges.push_back(0);
      bin_size = 0;
    }
    bin_size += runs[r].size();
    binned.bin_edges.back() = values[order[runs[r].begin]];
    binned.is_integer = binned.is_integer && binned.bin_edges.back() == std::floor(binned.bin_edges.back());
    assign_bin(runs[r], binned.bin_edges.size() - 1);
  });
}

}  // namespace

RuleSample::RuleSample(const ClusteredRows& clustered_rows) : features(clustered_rows.get_features().size()) {
  const Points& rows = clustered_rows.get_rows();
  const ClusterMembers& members = clustered_rows.get_members();
  constexpr double kTargetRowCount = 16'384;
  const double base_draw_count =
      std::max(32.0, kTargetRowCount / static_cast<double>(members.get_nonempty_cluster_count()));
  Buffer<uint32_t> sampled_rows;
  for_each_index({0, clustered_rows.get_label_count()},
                 64 + 8 * rows.size() / clustered_rows.get_label_count(), [&](size_t c) {
                   const std::span<const uint32_t> cluster_rows = members.get_members(c);
                   const double draw_count =
                       base_draw_count + kTargetRowCount * members.get_weight(c) / members.get_total_weight();
                   const double sampling_rate = draw_count / static_cast<double>(cluster_rows.size());
                   const size_t begin = sampled_rows.size();
                   // The rows are in random order, so systematic sampling takes one pass. The inclusion
                   // probability averages a uniform and a weight-proportional term.
                   double cumulative_probability = 0.5;
                   for_each_index({0, cluster_rows.size()}, 8, [&](size_t i) {
                     const double weight = rows.weights[cluster_rows[i]];
                     const double probability =
                         sampling_rate >= 1
                             ? 1
                             : std::min(1.0,
                                        (sampling_rate + weight * (draw_count / members.get_weight(c))) / 2);
                     cumulative_probability += probability;
                     if (cumulative_probability < 1) return;
                     cumulative_probability -= 1;
                     sampled_rows.push_back(cluster_rows[i]);
                     weights.push_back(weight / probability);
                     total_weight += weights.back();
                   });
                   cluster_ranges.push_back({begin, sampled_rows.size()});
                 });
  constexpr size_t kMinClustersForIndex = 64;
  run_parallel_tasks(features.size(), [&](size_t f) {
    const Feature& feature = clustered_rows.get_features()[f];
    BinnedFeature& binned = features[f];
    binned.values.resize(size());
    for_each_index({0, size()}, 64, [&](size_t i) { binned.values[i] = rows[sampled_rows[i]][f]; });
    SortedColumnIndex index(binned.values.data(), size());
    bin_values(feature, index.get_sorted_rows(), binned);
    binned.weights.assign(BinnedFeature::kMissing + 1, 0);
    for_each_index({0, size()}, 4, [&](size_t i) { binned.weights[binned.bins[i]] += weights[i]; });
    if (members.get_nonempty_cluster_count() >= kMinClustersForIndex && !feature.is_categorical())
      binned.index = std::move(index);
  });
}

const Condition* RuleSample::find_most_selective(std::span<const Condition> conditions) const {
  const Condition* best = nullptr;
  size_t min_count = size() / 8;
  for (const Condition& condition : conditions) {
    const std::optional<SortedColumnIndex>& index = features[condition.feature].index;
    if (!index || condition.code_count > 0 || condition.is_negated) continue;
    const size_t count = index->find_range(condition.lower_bound, condition.upper_bound).size();
    if (count < min_count) best = &condition;
    min_count = std::min(min_count, count);
  }
  return best;
}

Buffer<uint32_t> RuleSample::filter_rows(std::span<const Condition> conditions,
                                         InterruptPoller& poller) const {
  Buffer<uint32_t> rows;
  if (const Condition* range = find_most_selective(conditions)) {
    rows.append(features[range->feature].index.value().find_range(range->lower_bound, range->upper_bound));
  } else {
    rows.resize(size());
    std::iota(rows.begin(), rows.end(), 0);
  }
  for (const Condition& condition : conditions) {
    const Buffer<double>& values = features[condition.feature].values;
    size_t kept_count = 0;
    for (const uint32_t row : rows) {
      rows[kept_count] = row;
      kept_count += condition.matches(values[row]) ? 1 : 0;
    }
    poller.add_cost(8 * rows.size());
    rows.resize(kept_count);
  }
  return rows;
}

}  // namespace pgc::report
