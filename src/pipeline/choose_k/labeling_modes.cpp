#include "pipeline/choose_k/labeling_modes.h"

#include "quality/separation.h"

namespace pgc {

LabelingModes::LabelingModes(const Points& points)
    : observations_(draw_observations(points, get_observation_limit(points))),
      dithered_(dither_observations(observations_)) {}

size_t LabelingModes::count_modes(Labels labels, double max_density_ratio) const {
  Buffer<int32_t> observation_labels;
  for (const uint32_t point_index : observations_.point_indices)
    observation_labels.push_back(labels[observations_.input_indices[point_index]]);
  if (count_clusters(observation_labels) > kMaxSeparationClusters) return 0;
  const Centroids centroids(dithered_, observation_labels);
  return SeparationTest(dithered_, observation_labels, centroids).count_modes(max_density_ratio);
}

}  // namespace pgc
