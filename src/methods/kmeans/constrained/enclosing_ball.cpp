#include "methods/kmeans/constrained/enclosing_ball.h"

#include <array>

#include "distance/euclidean.h"
#include "preprocessing/metric_transform.h"

namespace pgc::kmeans {
namespace {

constexpr size_t kMaxCoreSize = 32;
constexpr double kBallTolerance = 0.01;

// The dual problem: the convex combination of the core points that has the largest variance.
class CoreSet {
 public:
  CoreSet(const Points& points, uint32_t first_index)
      : points_(points), center_(points.coords.get_row(first_index)), indices_{first_index} {}

  const Buffer<double>& get_center() const { return center_; }
  bool is_full() const { return size_ == kMaxCoreSize; }

  // Returns a lower bound of the squared radius. Uses pairwise Frank-Wolfe steps.
  double add_point(uint32_t index) {
    indices_[size_++] = index;
    const size_t dims = center_.size();
    for (size_t step = 0;; ++step) {
      poller_.add_cost(size_ * (16 + dims));
      std::array<double, kMaxCoreSize> costs;
      size_t farthest = 0;
      std::optional<size_t> nearest;
      double variance = 0;
      for (size_t m = 0; m < size_; ++m) {
        costs[m] = compute_squared_distance(points_[indices_[m]], center_.data(), dims);
        variance += coefficients_[m] * costs[m];
        if (costs[m] > costs[farthest]) farthest = m;
        if (coefficients_[m] > 0 && (!nearest || costs[m] < costs[*nearest])) nearest = m;
      }
      if (!nearest || costs[farthest] <= variance * (1 + kBallTolerance / 2) || step == 4 * size_)
        return variance;
      const double* source = points_[indices_[*nearest]];
      const double* target = points_[indices_[farthest]];
      const double squared_length = compute_squared_distance(source, target, dims);
      if (squared_length == 0) return variance;
      const double shift =
          std::min(coefficients_[*nearest], (costs[farthest] - costs[*nearest]) / (2 * squared_length));
      coefficients_[*nearest] -= shift;
      coefficients_[farthest] += shift;
      for (size_t j = 0; j < dims; ++j) center_[j] += shift * (target[j] - source[j]);
    }
  }

 private:
  const Points& points_;
  Buffer<double> center_;
  std::array<uint32_t, kMaxCoreSize> indices_;
  std::array<double, kMaxCoreSize> coefficients_{1};
  size_t size_ = 1;
  InterruptPoller poller_;
};

}  // namespace

FarthestPoint find_farthest_point(const Points& points, std::span<const uint32_t> members,
                                  const double* center) {
  FarthestPoint farthest{members[0]};
  for_each_index({0, members.size()}, 16 + points.dims(), [&](size_t m) {
    const double squared_distance = compute_squared_distance(points[members[m]], center, points.dims());
    if (squared_distance > farthest.squared_distance) farthest = {members[m], squared_distance};
  });
  return farthest;
}

double shrink_enclosing_ball(const Points& points, std::span<const uint32_t> members, double* center,
                             double limit) {
  const FarthestPoint first = find_farthest_point(points, members, center);
  double squared_radius = first.squared_distance;
  CoreSet core(points, first.index);
  Buffer<double> candidate = core.get_center();
  for (double lower_bound = 0; lower_bound <= limit;) {
    const FarthestPoint farthest = find_farthest_point(points, members, candidate.data());
    if (farthest.squared_distance < squared_radius) {
      squared_radius = farthest.squared_distance;
      std::ranges::copy(candidate, center);
    }
    if (squared_radius <= lower_bound * (1 + kBallTolerance) || core.is_full()) break;
    lower_bound = core.add_point(farthest.index);
    candidate = core.get_center();
    if (!points.space.is_on_sphere()) continue;
    // The core points surround the origin.
    if (lower_bound > 1 - 1e-9) break;
    normalize_vector(candidate.data(), candidate.size());
  }
  return squared_radius;
}

}  // namespace pgc::kmeans
