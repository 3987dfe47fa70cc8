// Tests for density dips between clusters. A method partitions unimodal data into k clusters just as it does
// multimodal data, but only multimodal data has lower density between them.
#pragma once

#include "quality/scatter.h"

namespace pgc {

// The maximum density between two clusters, relative to that within them, for three depths of dip. Two equal
// Gaussian clusters reach them at about 4.3, 3.4 and 2.8 standard deviations apart.
inline constexpr double kDeepDipRatio = 0.25;
inline constexpr double kClearDipRatio = 0.5;
inline constexpr double kShallowDipRatio = 0.75;
// The time and memory of SeparationTest are quadratic in the number of clusters.
inline constexpr size_t kMaxSeparationClusters = 256;

class SeparationTest {
 public:
  // Each of `points` is one observation, and has weight 1. The caller
  // dithers rounded numeric coordinates; this class dithers categories. The arguments must outlive it.
  SeparationTest(const Points& points, Labels labels, const Centroids& centroids);

  // Merges the clusters that no dip separates, and returns the number of groups that remain. Two clusters
  // have a dip if, on the line through their centroids, the density somewhere between their medians is at
  // most `max_density_ratio` times that on both sides, and significantly lower.
  size_t count_modes(double max_density_ratio) const;

  // For each point, to each centroid. That to its own centroid omits the point from the centroid.
  const Matrix& get_squared_distances() const { return squared_distances_; }

 private:
  enum class Dip : uint8_t { absent, insignificant, significant };

  Dip find_dip(size_t a, size_t b, double max_density_ratio) const;
  // The positions of the members of cluster `own` on the line from centroid `a` to centroid `b`.
  Buffer<double> project_members(size_t own, size_t a, size_t b) const;

  const Points& points_;
  const Centroids& centroids_;
  ClusterMembers members_;
  Matrix squared_distances_;
};

}  // namespace pgc
