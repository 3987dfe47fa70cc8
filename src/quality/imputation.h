// Mean and mode imputation. With MissingPolicy::marginalize, points can have NaN coordinates, which means and
// projections do not accept.
#pragma once

#include "preprocessing/encoding.h"

namespace pgc {

// Replaces each NaN with the feature's mean, or its mode for a category.
class MeanImputer {
 public:
  explicit MeanImputer(const Encoding& encoding);
  void impute_point(double* point) const;

 private:
  // Empty if the encoding does not allow missing values.
  Buffer<double> fill_values_;
};

// Returns the original points if the metric defines their distances and one had a missing value.
std::optional<Points> impute_missing(Points& points, const Encoding& encoding);

}  // namespace pgc
