#include "methods/kmeans/constrained/radius_constrained.h"

#include <cmath>
#include <map>

#include "methods/kmeans/constrained/ball_cover.h"
#include "methods/kmeans/constrained/enclosing_ball.h"
#include "methods/kmeans/kmeans_state.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

class RadiusFit {
 public:
  RadiusFit(const Points& points, double max_squared_radius, Matrix centers, std::span<const int32_t> labels,
            bool keeps_centers)
      : points_(points),
        limit_(max_squared_radius),
        min_count_(centers.row_count()),
        keeps_centers_(keeps_centers),
        cover_(points, std::move(centers), labels) {}

  FitResult fit(const LloydOptions& options) && {
    // Each sweep dissolves about a third as many clusters as the one before.
    constexpr size_t kMaxSweepCount = 3;
    // Splitting takes some dozens of rounds, but is not certain to end.
    constexpr size_t kMaxRoundCount = 200;
    ProgressPhase phase("splitting clusters");
    for (size_t round = 0; round < kMaxRoundCount && split_clusters();) ++round;
    add_farthest_points();
    for (size_t sweep = 0; sweep < kMaxSweepCount && dissolve_clusters(); ++sweep) {
      shrink_balls();
      cover_.reassign_points();
    }

    LloydResult result{.objective = cover_.reassign_points()};
    while (!result.converged && result.iteration_count < options.max_iterations) {
      move_toward_means();
      const double former_objective = std::exchange(result.objective, cover_.reassign_points());
      result.converged = former_objective - result.objective <= options.tolerance * result.objective;
      ++result.iteration_count;
    }
    result.objective = add_farthest_points().value_or(result.objective);

    FitResult fit = make_unlabeled_result(cover_.centers, points_.space, result.objective);
    fit.labels.resize(points_.size());
    parallel_for(cover_.get_cluster_count(), cover_.estimate_cluster_cost(1), [&](size_t c) {
      for (const uint32_t i : cover_.members[c]) fit.labels[i] = static_cast<int32_t>(c);
    });
    fit.iterations = result.iteration_count;
    fit.converged = result.converged;
    return fit;
  }

 private:
  FarthestPoint find_farthest_member(size_t cluster) const {
    return find_farthest_point(points_, cover_.members[cluster], cover_.centers[cluster]);
  }

  // Returns the squared radii.
  Buffer<double> shrink_balls() {
    Buffer<double> squared_radii(cover_.get_cluster_count());
    parallel_for(squared_radii.size(), cover_.estimate_cluster_cost(8), [&](size_t c) {
      squared_radii[c] = keeps_centers_ ? find_farthest_member(c).squared_distance : INFINITY;
      if (squared_radii[c] > limit_)
        squared_radii[c] = shrink_enclosing_ball(points_, cover_.members[c], cover_.centers[c]);
    });
    return squared_radii;
  }

  // Two centers from 2-means on some of the members, started at the ends of an approximate diameter.
  Matrix bisect_cluster(size_t cluster) const {
    constexpr size_t kMaxSampleSize = 256;
    constexpr size_t kIterationCount = 3;
    const std::span<const uint32_t> members = cover_.members[cluster];
    const uint32_t first_end = find_farthest_member(cluster).index;
    const uint32_t second_end = find_farthest_point(points_, members, points_[first_end]).index;
    Buffer<uint32_t> sample(members.first(std::min(members.size(), kMaxSampleSize)));
    sample.append(std::array{first_end, second_end});
    Matrix centers(0, points_.dims());
    centers.add_row(points_[first_end]);
    centers.add_row(points_[second_end]);
    for (size_t iteration = 0; iteration < kIterationCount && members.size() > 2; ++iteration) {
      ClusterSums sums(2, points_.dims());
      for_each_index({0, sample.size()}, 32 + 3 * points_.dims(), [&](size_t m) {
        const double* point = points_[sample[m]];
        const bool is_second = compute_squared_distance(point, centers[1], points_.dims()) <
                               compute_squared_distance(point, centers[0], points_.dims());
        sums.add_point(is_second ? 1 : 0, point, 1, points_.space);
      });
      sums.move_to_means(centers, points_.space);
    }
    return centers;
  }

  // Returns false if every cluster is within the radius. A split also relieves the neighbors, so of the
  // clusters that are slightly too large, only the largest are split.
  bool split_clusters() {
    constexpr double kCertainSplitFactor = 2.25;
    const Buffer<double> squared_radii = shrink_balls();
    const Buffer<uint32_t> order = argsort(squared_radii.data(), squared_radii.size());
    const auto count_above = [&](double bound) -> size_t {
      return std::ranges::count_if(squared_radii, [&](double value) { return value > bound; });
    };
    const size_t violation_count = count_above(limit_);
    const size_t split_count = std::max({count_above(kCertainSplitFactor * limit_), violation_count / 3,
                                         std::min(violation_count, 1 + order.size() / 100)});
    const std::span<const uint32_t> selected = std::span(order).last(split_count);
    Matrix new_centers(split_count, points_.dims());
    parallel_for(split_count, cover_.estimate_cluster_cost(4), [&](size_t s) {
      const Matrix halves = bisect_cluster(selected[s]);
      cover_.centers.set_row(selected[s], halves[0]);
      new_centers.set_row(s, halves[1]);
    });
    for (size_t s = 0; s < split_count; ++s) cover_.add_center(new_centers[s]);
    cover_.reassign_points();
    return split_count > 0;
  }

  // Guarantees the radius and the minimum count. Returns the objective if it has added a center.
  std::optional<double> add_farthest_points() {
    for (std::optional<double> objective;; objective = cover_.reassign_points()) {
      const size_t former_count = cover_.get_cluster_count();
      Buffer<FarthestPoint> farthest(former_count);
      parallel_for(former_count, cover_.estimate_cluster_cost(1),
                   [&](size_t c) { farthest[c] = find_farthest_member(c); });
      for (const auto& [index, squared_distance] : farthest) {
        if (squared_distance > (cover_.get_cluster_count() < min_count_ ? 0 : limit_))
          cover_.add_center(points_[index]);
      }
      if (cover_.get_cluster_count() == former_count) return objective;
    }
  }

  // Gives each member to the nearest other center, if those clusters then still fit in a ball.
  bool try_dissolve(uint32_t cluster, const CenterSweep& sweep) {
    struct Recipient {
      Buffer<uint32_t> members;
      double max_cost = 0;
      Buffer<double> center;
    };
    Buffer<uint32_t> neighbors = sweep.find_neighbors(cluster, 2.5 * std::sqrt(limit_));
    neighbors.resize(std::remove_if(neighbors.begin(), neighbors.end(),
                                    [&](uint32_t c) { return c == cluster || cover_.members[c].empty(); }) -
                     neighbors.begin());
    if (neighbors.empty()) return false;
    std::map<uint32_t, Recipient> recipients;
    find_nearest_candidates(cover_, cover_.members[cluster], neighbors,
                            [&](uint32_t i, uint32_t c, double cost) {
                              Recipient& recipient = recipients[c];
                              recipient.members.push_back(i);
                              recipient.max_cost = std::max(recipient.max_cost, cost);
                            });
    for (auto& [c, recipient] : recipients) {
      check_for_interrupts();
      recipient.members.append(cover_.members[c]);
      recipient.center.append(cover_.centers.get_row(c));
      if (recipient.max_cost > limit_ &&
          shrink_enclosing_ball(points_, recipient.members, recipient.center.data(), limit_) > limit_)
        return false;
    }
    for (auto& [c, recipient] : recipients) {
      cover_.members[c] = std::move(recipient.members);
      cover_.centers.set_row(c, recipient.center.data());
    }
    cover_.members[cluster].clear();
    return true;
  }

  // Returns whether it has dissolved any. The later clusters are tried first, since they came from the
  // marginal splits.
  bool dissolve_clusters() {
    const size_t former_count = cover_.get_cluster_count();
    const CenterSweep sweep(cover_.centers);
    size_t count = former_count;
    for (size_t c = former_count; c-- > (keeps_centers_ ? min_count_ : 0) && count > min_count_;) {
      check_for_interrupts();
      if (try_dissolve(c, sweep)) --count;
    }
    cover_.remove_empty_clusters();
    return count < former_count;
  }

  // A ball is convex, so only the members that are too far from the mean limit the step.
  void move_toward_mean(size_t cluster) {
    constexpr size_t kBisectionCount = 8;
    const size_t dims = points_.dims();
    const std::span<const uint32_t> members = cover_.members[cluster];
    ClusterSums sums(1, dims);
    for_each_index({0, members.size()}, 16 + dims, [&](size_t m) {
      sums.add_point(0, points_[members[m]], points_.weights[members[m]], points_.space);
    });
    Matrix target(0, dims);
    target.add_row(cover_.centers[cluster]);
    sums.move_to_means(target, points_.space);
    Buffer<uint32_t> distant;
    for_each_index({0, members.size()}, 16 + dims, [&](size_t m) {
      if (compute_squared_distance(points_[members[m]], target[0], dims) > limit_)
        distant.push_back(members[m]);
    });
    if (distant.empty()) return cover_.centers.set_row(cluster, target[0]);

    Matrix middle = target;
    for (size_t step = 0; step < kBisectionCount; ++step) {
      sums.clear_cluster(0);
      sums.add_point(0, cover_.centers[cluster], 1, points_.space);
      sums.add_point(0, target[0], 1, points_.space);
      sums.move_to_means(middle, points_.space);
      const bool is_feasible = find_farthest_point(points_, distant, middle[0]).squared_distance <= limit_;
      std::copy_n(middle[0], dims, is_feasible ? cover_.centers[cluster] : target[0]);
    }
  }

  void move_toward_means() {
    parallel_for(cover_.get_cluster_count(), cover_.estimate_cluster_cost(3),
                 [&](size_t c) { move_toward_mean(c); });
  }

  const Points& points_;
  // The maximum squared radius.
  double limit_;
  size_t min_count_;
  bool keeps_centers_;
  BallCover cover_;
};

}  // namespace

FitResult fit_radius_constrained(const Points& points, double max_squared_radius, Matrix centers,
                                 std::span<const int32_t> labels, bool keeps_centers,
                                 const LloydOptions& options) {
  return RadiusFit(points, max_squared_radius, std::move(centers), labels, keeps_centers).fit(options);
}

}  // namespace pgc::kmeans
