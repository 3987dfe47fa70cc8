// Selects the rows that a sample must contain regardless of priority: one for each level of a categorical
// feature, and one each for the maximum and the two smallest values of a numeric feature, which also shows
// whether it is binary. Ties are broken by minimum hash, so the selection does not depend on the row order.
#pragma once

#include <limits>

#include "multipass/sampling_plan.h"

namespace pgc {

class RepresentativeRows {
 public:
  RepresentativeRows() = default;
  explicit RepresentativeRows(const SamplingPlan& plan);

  // An upper bound for numeric features, in a sample of `capacity` other rows.
  static size_t estimate_count(size_t feature_count, size_t capacity);

  // Returns whether the row is a representative among those offered so far. A row may be offered again.
  bool offer_row(const double* row, uint64_t hash);

 private:
  struct Candidate {
    double value = std::numeric_limits<double>::infinity();
    uint64_t hash = 0;

    // Keeps the minimum (value, hash) pair, and returns whether that is the new pair.
    bool offer_value(double new_value, uint64_t new_hash);
  };
  struct NumericFeature {
    size_t feature_index = 0;
    Candidate minimum = {};
    Candidate second_minimum = {};
    Candidate negated_maximum = {};

    bool offer_value(double value, uint64_t hash);
  };
  struct CategoricalFeature {
    size_t feature_index = 0;
    size_t max_level_count = 0;
    ValueIdMap levels = {};
    Buffer<uint64_t> min_hashes = {};

    bool offer_value(double code, uint64_t hash);
  };

  Buffer<NumericFeature> numeric_features_;
  std::vector<CategoricalFeature> categorical_features_;
};

}  // namespace pgc
