#include "model/cluster_extents.h"

#include <limits>

#include "runtime/parallel.h"

namespace pgc {

ClusterExtents::ClusterExtents(const SharedFeatureSpace& space, const std::vector<Cluster>& clusters,
                               const FeatureMapping& mapping)
    : space_(space), centers_(clusters.size(), space.dims()), radii_(clusters.size()) {
  parallel_for(clusters.size(), 1024 + 256 * space.dims(), [&](size_t c) {
    centers_.set_row(c, space.encode_row(mapping.map_center(clusters[c])).data());
    radii_[c] = space.compute_radius(clusters[c], mapping);
  });
}

double ClusterExtents::compute_displacement(size_t index, const ClusterExtents& other,
                                            size_t other_index) const {
  const auto [min_radius, max_radius] = std::minmax(radii_[index], other.radii_[other_index]);
  if (!(max_radius <= 2 * min_radius)) return std::numeric_limits<double>::infinity();
  const double distance = compute_distance(index, other, other_index);
  return distance == 0 ? 0 : distance / max_radius;
}

}  // namespace pgc
