// The input of the rule search: a stratified sample that oversamples small clusters, with each feature
// discretized into bins.
#pragma once

#include <optional>
#include <vector>

#include "report/rules.h"
#include "report/sorted_column_index.h"

namespace pgc::report {

struct BinnedFeature {
  static constexpr size_t kMaxBins = 128;
  // The search never selects these two bins. A rare category still satisfies a condition that excludes other
  // levels.
  static constexpr uint8_t kRare = kMaxBins;
  static constexpr uint8_t kMissing = kMaxBins + 1;

  // Indexed by sample row.
  Buffer<double> values;
  Buffer<uint8_t> bins;
  // Per bin: the maximum value of a numeric feature, or the category code.
  Buffer<double> bin_edges;
  bool is_integer = true;
  // Indexed by bin, including kRare and kMissing.
  Buffer<double> weights;
  // Built for a numeric feature if the cluster count is so large that rules are typically selective.
  std::optional<SortedColumnIndex> index;
};

struct RuleSample {
  explicit RuleSample(const ClusteredRows& clustered_rows);

  size_t size() const { return weights.size(); }
  // The most selective range condition, or null if an index lookup would not be faster than a scan.
  const Condition* find_most_selective(std::span<const Condition> conditions) const;
  // The rows that satisfy all `conditions`.
  Buffer<uint32_t> filter_rows(std::span<const Condition> conditions, InterruptPoller& poller) const;

  Buffer<double> weights;
  double total_weight = 0;
  // Indexed by cluster.
  Buffer<IndexRange> cluster_ranges;
  std::vector<BinnedFeature> features;
};

}  // namespace pgc::report
