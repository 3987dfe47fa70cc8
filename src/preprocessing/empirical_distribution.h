// The weighted empirical distribution of dimension `dim`, excluding NaN. A weight of 3 acts as three equal
// values.
#pragma once

#include "distance/points.h"

namespace pgc {

class EmpiricalDistribution {
 public:
  EmpiricalDistribution(const Points& points, size_t dim);

  size_t size() const { return values_.size(); }
  // The i-th smallest distinct value.
  double get_value(size_t i) const { return values_[i]; }
  // The fraction of the total weight below value `i`, plus half of that value's fraction.
  double get_mid_rank(size_t i) const {
    return (get_weight_below(i) + cumulative_weights_[i]) / 2 / cumulative_weights_.back();
  }
  double get_weight(size_t i) const { return cumulative_weights_[i] - get_weight_below(i); }
  // Interpolates like SQL's percentile_cont.
  double compute_quantile(double fraction) const;

 private:
  double get_weight_below(size_t i) const { return i == 0 ? 0 : cumulative_weights_[i - 1]; }

  Buffer<double> values_;
  Buffer<double> cumulative_weights_;
  double row_weight_ = 1;  // The weight of one row: min(1, minimum weight).
};

}  // namespace pgc
