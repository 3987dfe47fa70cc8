// The minimum, maximum and weighted moments of each feature over all rows of a pass, independent of the row
// order.
#pragma once

#include <limits>

#include "multipass/sampling_plan.h"

namespace pgc {

class FeatureStatistics {
 public:
  struct Result {
    // `stddev` is over the rows that have the feature. It is NaN if cancellation or overflow has lost it.
    PopulationStatistics population;
    // The weight of the rows that have the feature, as a fraction of that of all rows.
    double present_fraction;
    // Whether the origin is so far from the mean that `stddev` has lost more than half of its digits.
    bool is_ill_conditioned;
  };

  explicit FeatureStatistics(size_t feature_count = 0);
  FeatureStatistics(ByteReader& reader, size_t feature_count);
  void write(ByteWriter& writer) const;

  void add(const FeatureTable& batch, const TableStatistics& table_statistics, const SamplingPlan& plan);
  void merge(const FeatureStatistics& other);

  Result compute_result(size_t feature_index, const SamplingPlan& plan) const;
  // Includes skipped rows.
  size_t get_missing_count(size_t feature_index) const { return ranges_[feature_index].missing_count; }

 private:
  struct ValueRange {
    double min_value = std::numeric_limits<double>::infinity();
    double max_value = -std::numeric_limits<double>::infinity();
    uint64_t missing_count = 0;

    void merge(const ValueRange& other);
  };

  Buffer<ValueRange> ranges_;
  // For powers 0, 1 and 2, by feature: weight * (value - origin)^power. Then the weight of all rows.
  ReproducibleSums sums_;
};

}  // namespace pgc
