// How a pass draws its sample. The plan is fixed before the pass, so that whether a row is drawn depends on
// the row's content and not on the rows before it.
#pragma once

#include "model/method_spec.h"
#include "multipass/count_min_sketch.h"
#include "preprocessing/missing_values.h"

namespace pgc {

struct SamplingPlan {
  struct Settings {
    MissingPolicy missing = MissingPolicy::skip;
    Metric metric = Metric::euclidean;
    uint64_t seed = 0;
    // The number of distinct rows to draw.
    uint64_t capacity = 1;
    // How many passes the plan was derived from.
    uint64_t previous_pass_count = 0;
  };
  struct FeaturePlan {
    // Moments are summed about this value. It is the mean, once that is known.
    double origin = 0;
    // The inverse of the variance, or 0 if that is not known.
    double precision = 0;
    // The weight of all rows over that of the rows that have the feature, rounded down.
    double rarity = 1;
    // The maximum level count of a categorical feature; 0 for a numeric feature.
    uint64_t max_level_count = 0;

    bool operator==(const FeaturePlan&) const = default;
  };

  SamplingPlan() = default;
  // For a first pass, over rows with the columns of `table`.
  SamplingPlan(const MethodSpec& spec, const FeatureTable& table, size_t capacity);
  explicit SamplingPlan(ByteReader& reader);
  void write(ByteWriter& writer) const;
  Buffer<char> save() const;

  // A row's inclusion probability is proportional to its weight times this value.
  double compute_importance(const double* row, uint64_t hash) const;
  // Scales a squared standard score. One feature among hundreds contributes little to a distance, and nearly
  // every wide row is extreme in some feature.
  double get_score_factor() const { return std::min(1.0, 16 / static_cast<double>(features.size())); }
  bool is_compatible(const SamplingPlan& other) const;

  Settings settings;
  Buffer<FeaturePlan> features;
  // From the option `missing_values`.
  Buffer<FeatureMissingRange> missing_ranges;
  // From the first pass, if some rows occur much more often than others; else empty.
  CountMinSketch row_counts;
  CountMinSketch::Noise row_count_noise;
};

}  // namespace pgc
