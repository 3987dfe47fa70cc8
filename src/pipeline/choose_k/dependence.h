// A permutation test of the independence of the features. Its null reference shuffles each feature
// separately, and so keeps each feature's own distribution.
#pragma once

#include "pipeline/choose_k/observations.h"

namespace pgc {

struct FeatureDependence {
  // The G statistics of the pairs of binned features exceed those of the null reference, in their sum or for
  // one pair.
  bool is_significant = false;
  // The dimensions that depend on no other. Empty if there are too many to test all pairs.
  Buffer<uint32_t> independent_dims;
};

FeatureDependence test_feature_dependence(const Observations& observations, const Encoding& encoding);

}  // namespace pgc
