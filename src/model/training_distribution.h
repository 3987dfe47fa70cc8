// A compact summary of each feature's training values, with which model/drift.h compares new rows.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "preprocessing/dataset.h"

namespace pgc {

// In input units, over the fitted rows. NaN is unknown. The mean is Feature::mean.
struct FeatureDistribution {
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

  // Rounded outward, unless they are equal.
  double min = kUnknown;
  double max = kUnknown;
  double stddev = kUnknown;
  // The fraction of all rows, whether fitted or not. Where missing is a category, that of the sample.
  double missing_share = kUnknown;
  // Half the 5th percentile, and twice the 95th, of the nonzero absolute values.
  double low_magnitude = kUnknown;
  double high_magnitude = kUnknown;
  // Ascending, for every bin but the last. Of a numeric feature: the bin's inclusive upper edge. Of a
  // categorical feature: the bin's level. The last bin holds all other values.
  Buffer<double> bins = {};
  // The fraction of the weight in each bin. Empty if unknown.
  Buffer<double> shares = {};
};

class TrainingDistributions {
 public:
  // Starts the summary from a table that is about to be preprocessed.
  TrainingDistributions(const FeatureTable& table, const TableStatistics& statistics);
  explicit TrainingDistributions(std::vector<FeatureDistribution> features)
      : features_(std::move(features)), memory_(features_.size() * sizeof(FeatureDistribution)) {}
  // `saved` is the result of save().
  TrainingDistributions(JsonView saved, const Encoding& encoding);
  Json save() const;

  // Indexed by feature.
  std::span<const FeatureDistribution> get_features() const { return features_; }

  // Completes the summary. `sample` is from sample_unique_rows. It and `input_moments` are indexed by active
  // feature.
  void add_sample(const Points& sample, const Encoding& encoding, std::span<const Moments> input_moments,
                  size_t fitted_row_count);
  void set_missing_share(size_t feature_index, size_t missing_count, size_t row_count);

 private:
  std::vector<FeatureDistribution> features_;
  MemoryReservation memory_;
};

// A weighted sample of bounded size. `unique_rows` must be in pseudorandom order.
Points sample_unique_rows(InputView unique_rows);

// Rounds a bin's share to the precision that a model stores.
double round_share(double share);
double round_to_digits(double value, int significant_digits);

}  // namespace pgc
