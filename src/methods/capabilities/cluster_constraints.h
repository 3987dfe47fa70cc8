// The capability of a Method whose options constrain the clusters. Its fits satisfy the constraints on the
// points that they receive, so a caller must not extend a fit of a subset to the other points.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace pgc {

class ClusterConstraints {
 public:
  // If specified, k is the minimum number of clusters.
  virtual std::optional<double> get_max_radius() const = 0;
  // Describes a constraint that a labeling violates, if any. `sizes` has the weight of each cluster.
  // `max_distance`, of a row from its center, is ignored without get_max_radius().
  virtual std::optional<std::string> find_violation(std::span<const double> sizes,
                                                    double max_distance) const = 0;

 protected:
  ~ClusterConstraints() = default;
};

}  // namespace pgc
