// Applies the density dip test to any labeling of weighted, possibly rounded points.
#pragma once

#include "pipeline/choose_k/observations.h"
#include "quality/cluster_members.h"

namespace pgc {

class LabelingModes {
 public:
  // `points` has no NaN coordinate.
  explicit LabelingModes(const Points& points);

  // SeparationTest::count_modes() for one label per point, or 0 if there are too many clusters to test.
  size_t count_modes(Labels labels, double max_density_ratio) const;

 private:
  Observations observations_;
  Points dithered_;
};

}  // namespace pgc
