// The distance between two unscaled rows, for metrics that have no fitted parameters.
#pragma once

#include "preprocessing/encoding.h"

namespace pgc {

class PairMetric {
 public:
  // `schema` has the rows' columns, with all array lengths known.
  PairMetric(const FeatureTable& schema, const PreprocessingOptions& options);

  const Encoding& get_encoding() const { return encoding_; }
  // NaN if a row has a missing value or zero norm.
  double compute_distance(const double* a, const double* b);

 private:
  bool encode(const double* row, double* point) const;

  Encoding encoding_;
  Matrix points_;
};

}  // namespace pgc
