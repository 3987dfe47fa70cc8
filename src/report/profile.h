// Descriptive statistics of each feature per cluster, compared with those of all rows.
#pragma once

#include <vector>

#include "preprocessing/quartiles.h"
#include "report/clustered_rows.h"

namespace pgc::report {

// Statistics of the non-missing values, in the data's units. NaN for a category.
struct DescriptiveStatistics {
  double weight = 0;
  double mean = kNaN;
  // The value that summaries and plots print; see FeatureProfile::center_kind.
  double center = kNaN;
  double stddev = kNaN;  // Population standard deviation.
  Quartiles quartiles{kNaN, kNaN, kNaN};
};

struct CategoryFraction {
  uint32_t level = 0;
  double fraction = 0;
};

struct ClusterFeatureProfile {
  DescriptiveStatistics statistics;
  // The cluster mean minus the overall mean, in overall standard deviations, after the model's transform
  // and row normalization. A category is treated as the binary feature of `top_lift_level`.
  double difference = kNaN;
  // For a category: the level whose frequency in the cluster exceeds its overall frequency by the largest
  // amount, or FeatureProfile::event_level.
  std::optional<CategoryFraction> top_lift_level;
  // The cluster's range in FeatureProfile::fractions.
  IndexRange fraction_range;
};

enum class CenterKind : uint8_t {
  mean,
  circular_mean,
  // For a transformed feature, whose mean would be dominated by its tail.
  median,
  // Means after the normalization of each row under the cosine and the correlation metric.
  unit_length_mean,
  standardized_mean,
};

// A suffix for "mean": " in standardized rows". Empty if the rows are not normalized.
std::string_view describe_normalization(CenterKind kind);

// The `difference` of a level's frequency in a cluster. `overall_fraction` must be positive.
double standardize_fraction(double fraction, double overall_fraction);

struct FeatureProfile {
  // "0.45", "2013-05-01".
  std::string format_center(const DescriptiveStatistics& statistics, Unit unit) const;
  bool is_normalized() const { return center_kind >= CenterKind::unit_length_mean; }

  DescriptiveStatistics overall;
  CenterKind center_kind = CenterKind::mean;
  // Every value is 0 or 1, so a mean is a proportion.
  bool is_binary = false;
  // For an outcome with at most two categories: the one that every cluster reports, so that they are
  // comparable.
  std::optional<uint32_t> event_level;
  // Indexed by level.
  Buffer<double> overall_fractions;
  // The most frequent levels overall, then of each cluster, in descending order of frequency.
  Buffer<CategoryFraction> fractions;
  IndexRange overall_fraction_range;
  // Indexed by cluster.
  Buffer<ClusterFeatureProfile> clusters;
  // Approximately the between-cluster fraction of the variance.
  double importance = 0;
};

class Profile {
 public:
  static constexpr size_t kMaxLevelCount = 50;
  // Cohen's threshold for a small effect size.
  static constexpr double kSmallDifference = 0.2;

  enum class ColumnRole : uint8_t { feature, outcome };

  explicit Profile(const ClusteredRows& clustered_rows, ColumnRole role = ColumnRole::feature);

  const ClusteredRows& get_clustered_rows() const { return clustered_rows_; }
  const FeatureProfile& get_feature(size_t feature) const { return features_[feature]; }
  // Feature indices in descending order of the cluster's absolute `difference`.
  Buffer<uint32_t> rank_cluster_features(size_t cluster_index) const;
  // Feature indices in descending order of `importance`.
  Buffer<uint32_t> rank_features() const;
  // "high: mean 512 (all rows: 173)", "PhD: 45% (all rows: 22%)".
  std::string describe_feature(size_t cluster_index, size_t feature) const;

 private:
  const ClusteredRows& clustered_rows_;
  std::vector<FeatureProfile> features_;
};

}  // namespace pgc::report
