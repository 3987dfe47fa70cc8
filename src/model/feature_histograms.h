// Accumulates a histogram and the mean of each feature of a model, over batches of rows.
#pragma once

#include <vector>

#include "linalg/reproducible_sums.h"
#include "model/binning_kernel.h"
#include "model/training_distribution.h"
#include "model/unseen_categories.h"

namespace pgc {

// The rows that have a value of one feature. Its histogram refines the bins of the training distribution.
struct FeatureHistogram {
  struct Interval {
    // Of a numeric feature: the largest value of the interval.
    double upper_edge;
    // The index in FeatureDistribution::shares. For an unseen category, the bin count.
    size_t bin;
    bool is_unseen;
    uint64_t row_count;
    double weight;
  };

  Buffer<Interval> intervals;
  uint64_t row_count = 0;
  double weight = 0;
  double min = 0;
  double max = 0;
  // The difference from Feature::mean.
  double mean_deviation = 0;
};

class FeatureHistograms {
 public:
  // Both arguments must outlive this object.
  FeatureHistograms(const Encoding& encoding, std::span<const FeatureDistribution> training);

  // Adds the `rows` of `batch`, whose columns must match the encoding.
  void add_rows(const FeatureTable& batch, std::span<const uint32_t> rows);
  FeatureHistogram get_histogram(size_t feature_index) const;
  const UnseenCategories& get_unseen_categories(size_t feature_index) const {
    return layouts_[feature_index].unseen;
  }

 private:
  // Interval 0 holds the missing values, and is not reported.
  struct Layout {
    // The index of interval 0 in `row_counts_` and `weights_`.
    size_t first_index = 0;
    size_t interval_count = 0;
    Buffer<double> thresholds = {};
    // Indexed by level + 1.
    Buffer<uint8_t> level_intervals = {};
    UnseenCategories unseen = {};
  };

  BinnedFeatures make_block(IndexRange features) const;
  void add_block(const FeatureTable& batch, std::span<const uint32_t> rows, BinnedFeatures& block);
  void add_weights(const FeatureTable& batch, std::span<const uint32_t> rows, const Layout& layout,
                   const int64_t* intervals, size_t stride, Matrix& scratch);

  const Encoding& encoding_;
  std::span<const FeatureDistribution> training_;
  std::vector<Layout> layouts_;
  std::vector<BinnedFeatures> blocks_;
  MemoryReservation memory_;
  Buffer<uint64_t> row_counts_;
  // Empty unless the rows have weights.
  ReproducibleSums weights_;
  ReproducibleSums deviations_;
};

}  // namespace pgc
