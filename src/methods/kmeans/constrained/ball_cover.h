// Centers and their points, for many clusters of small radius in numeric Euclidean coordinates. A point is
// compared only with the centers near its own, so an iteration costs far less than k distances per point.
#pragma once

#include <functional>
#include <vector>

#include "distance/points.h"

namespace pgc::kmeans {

// Finds the centers within a distance of another, in a window of their order along the widest dimension.
class CenterSweep {
 public:
  // `centers` must outlive this object. A search can miss a center that has moved since.
  explicit CenterSweep(const Matrix& centers);

  // Ascending, and including `cluster`.
  Buffer<uint32_t> find_neighbors(size_t cluster, double distance) const;

 private:
  const Matrix& centers_;
  size_t dim_ = 0;
  Buffer<uint32_t> order_;
  Buffer<double> coordinates_;
};

struct BallCover {
  // If `initial_labels` is empty, each point goes to the nearest center.
  BallCover(const Points& input_points, Matrix initial_centers, std::span<const int32_t> initial_labels);

  size_t get_cluster_count() const { return centers.row_count(); }
  // For a loop over the clusters that reads each point `pass_count` times.
  size_t estimate_cluster_cost(size_t pass_count) const {
    return 512 + pass_count * points.size() / members.size() * (16 + points.dims());
  }
  // Appends a center without points. Throws at the limits of a model.
  void add_center(const double* center);
  // Assigns each point to its nearest center, and removes the centers without points. Returns the objective.
  double reassign_points();
  void remove_empty_clusters();

  const Points& points;
  Matrix centers;
  // Indexed by cluster.
  std::vector<Buffer<uint32_t>> members;
};

// Calls visit(point index, cluster, squared distance) with the nearest of `candidates`, which are ascending
// clusters, for each of `point_indices`.
void find_nearest_candidates(const BallCover& cover, std::span<const uint32_t> point_indices,
                             std::span<const uint32_t> candidates,
                             const std::function<void(uint32_t, uint32_t, double)>& visit);

}  // namespace pgc::kmeans
