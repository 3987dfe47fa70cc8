#include "methods/kmeans/constrained/ball_cover.h"

#include <cmath>

#include "methods/kmeans/constrained/enclosing_ball.h"
#include "neighbors/center_index.h"
#include "runtime/error.h"
#include "runtime/grouped_indices.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

void group_members(std::span<const int32_t> labels, BallCover& cover) {
  const GroupedIndices groups(labels, cover.get_cluster_count());
  cover.members.resize(cover.get_cluster_count());
  for_each_index({0, cover.members.size()}, cover.estimate_cluster_cost(1), [&](size_t c) {
    cover.members[c].clear();
    cover.members[c].append(groups.get_members(c));
  });
  cover.remove_empty_clusters();
}

}  // namespace

CenterSweep::CenterSweep(const Matrix& centers) : centers_(centers) {
  Buffer<double> spreads(centers.column_count(), 0.0);
  for_each_index({1, centers.row_count()}, 2 * spreads.size(), [&](size_t c) {
    for (size_t j = 0; j < spreads.size(); ++j) spreads[j] += std::abs(centers[c][j] - centers[c / 2][j]);
  });
  dim_ = std::ranges::max_element(spreads) - spreads.begin();
  order_ = argsort(centers[0] + dim_, centers.row_count(), centers.column_count());
  for (const uint32_t c : order_) coordinates_.push_back(centers[c][dim_]);
}

Buffer<uint32_t> CenterSweep::find_neighbors(size_t cluster, double distance) const {
  const double* center = centers_[cluster];
  const IndexRange window{
      static_cast<size_t>(std::ranges::lower_bound(coordinates_, center[dim_] - distance) -
                          coordinates_.begin()),
      static_cast<size_t>(std::ranges::upper_bound(coordinates_, center[dim_] + distance) -
                          coordinates_.begin())};
  Buffer<uint32_t> neighbors;
  for_each_index(window, 16 + centers_.column_count(), [&](size_t position) {
    if (compute_squared_distance(center, centers_[order_[position]], centers_.column_count()) <=
        distance * distance)
      neighbors.push_back(order_[position]);
  });
  std::ranges::sort(neighbors);
  return neighbors;
}

BallCover::BallCover(const Points& input_points, Matrix initial_centers,
                     std::span<const int32_t> initial_labels)
    : points(input_points), centers(std::move(initial_centers)) {
  if (!initial_labels.empty()) {
    group_members(initial_labels, *this);
    return;
  }
  const CenterIndex index(centers, points.space);
  Buffer<int32_t> labels(points.size());
  parallel_for(points.size(), index.estimate_query_cost(),
               [&](size_t i) { labels[i] = index.find_nearest(points[i]).index; });
  group_members(labels, *this);
}

void BallCover::add_center(const double* center) {
  const size_t max_count = std::min(limits::kMaxClusters, limits::kMaxCenterValues / points.dims());
  if (get_cluster_count() >= max_count) {
    throw Error(
        ErrorCode::limit_exceeded, concat("\"max_radius\" requires more than ", max_count, " clusters"),
        "Increase \"max_radius\", which is in the data's units, or in meters under metric 'haversine'.");
  }
  centers.add_row(center);
  members.emplace_back();
}

double BallCover::reassign_points() {
  const CenterSweep sweep(centers);
  Buffer<int32_t> labels(points.size());
  const double objective =
      parallel_sum(get_cluster_count(), estimate_cluster_cost(4) + get_cluster_count(), [&](size_t c) {
        if (members[c].empty()) return 0.0;
        // By the triangle inequality, no other center is nearer to a member than this one.
        const double distance =
            2.000001 * std::sqrt(find_farthest_point(points, members[c], centers[c]).squared_distance);
        double sum = 0;
        find_nearest_candidates(*this, members[c], sweep.find_neighbors(c, distance),
                                [&](uint32_t i, uint32_t cluster, double cost) {
                                  labels[i] = static_cast<int32_t>(cluster);
                                  sum += points.weights[i] * cost;
                                });
        check_for_interrupts();
        return sum;
      });
  group_members(labels, *this);
  return objective;
}

void BallCover::remove_empty_clusters() {
  size_t count = 0;
  for_each_index({0, members.size()}, 16 + points.dims(), [&](size_t c) {
    if (members[c].empty()) return;
    centers.set_row(count, centers[c]);
    std::swap(members[count++], members[c]);
  });
  centers.resize_rows(count);
  members.resize(count);
}

void find_nearest_candidates(const BallCover& cover, std::span<const uint32_t> point_indices,
                             std::span<const uint32_t> candidates,
                             const std::function<void(uint32_t, uint32_t, double)>& visit) {
  Matrix centers(candidates.size(), cover.points.dims());
  for_each_index({0, candidates.size()}, 8 + centers.column_count(),
                 [&](size_t c) { centers.set_row(c, cover.centers[candidates[c]]); });
  const CenterIndex index(centers, cover.points.space);
  for_each_index({0, point_indices.size()}, index.estimate_query_cost() + 16, [&](size_t m) {
    const NearestTwo nearest = index.find_nearest(cover.points[point_indices[m]]);
    visit(point_indices[m], candidates[nearest.index], nearest.cost);
  });
}

}  // namespace pgc::kmeans
