// The centers and radii of clusters in one SharedFeatureSpace, in which clusters of different models are
// compared.
#pragma once

#include "model/feature_mapping.h"

namespace pgc {

class ClusterExtents {
 public:
  // `mapping` leads from the features of `clusters` to those of `space`, which must outlive this object.
  ClusterExtents(const SharedFeatureSpace& space, const std::vector<Cluster>& clusters,
                 const FeatureMapping& mapping);

  size_t size() const { return radii_.size(); }
  const double* get_center(size_t index) const { return centers_[index]; }
  double get_radius(size_t index) const { return radii_[index]; }
  size_t estimate_distance_cost() const { return 8 + 8 * space_.dims(); }

  double compute_distance(size_t index, const ClusterExtents& other, size_t other_index) const {
    return space_.compute_distance(centers_[index], other.centers_[other_index]);
  }
  // The same distance divided by the larger radius. Infinite if one radius is more than twice the other.
  double compute_displacement(size_t index, const ClusterExtents& other, size_t other_index) const;

 private:
  const SharedFeatureSpace& space_;
  Matrix centers_;
  Buffer<double> radii_;
};

}  // namespace pgc
