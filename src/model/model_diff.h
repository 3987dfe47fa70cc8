// The change of each cluster between two models. Clusters correspond by cluster number.
#pragma once

#include "model/model.h"

namespace pgc {

struct ClusterChange {
  // One of these two is null for an added or removed cluster.
  const Cluster* before = nullptr;
  const Cluster* after = nullptr;
  // The displacement of the center, in the newer model's scaled features. NaN if the models share no feature.
  double drift = std::numeric_limits<double>::quiet_NaN();
  // The newer model's feature with the largest displacement; null if the center is unchanged.
  const Feature* feature = nullptr;
};

// In ascending order of cluster number. The result points into the models.
Buffer<ClusterChange> diff_models(const Model& older, const Model& newer);

}  // namespace pgc
