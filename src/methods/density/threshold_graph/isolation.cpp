#include "methods/density/threshold_graph/isolation.h"

#include <cmath>
#include <numeric>

#include "methods/density/threshold_graph/distance_scan.h"
#include "methods/method.h"
#include "neighbors/core_distances.h"

namespace pgc::density {
namespace {

constexpr double kInfiniteRadius = std::numeric_limits<double>::infinity();

// The minimum reduced radius at which each point is in the core. As the radius decreases, the point with the
// largest core distance among the remaining points leaves next.
Buffer<double> compute_core_radii(InputView points, const DistanceScan& scan, size_t min_links) {
  const auto min_weight = static_cast<double>(min_links + 1);
  Buffer<double> radii = compute_core_distances(points, min_weight);
  // The nearest neighbor of a remaining point leaves no earlier than that point.
  if (min_links == 1) return radii;
  Buffer<bool> is_removed(points.size(), false);
  Buffer<uint32_t> outdated;
  struct Neighbor {
    double distance;
    double weight;
  };
  Buffer<Neighbor> neighbors;
  double level = kInfiniteRadius;
  const auto update_radius = [&](uint32_t point) {
    neighbors.clear();
    scan.for_each_distance(point, [&](size_t other, double distance) {
      if (distance <= level && !is_removed[other]) neighbors.push_back({distance, points.weights[other]});
    });
    const auto nearest = std::span(neighbors).first(std::min(neighbors.size(), min_links + 1));
    std::ranges::partial_sort(neighbors, neighbors.begin() + nearest.size(), {}, &Neighbor::distance);
    double weight = 0;
    const auto last = std::ranges::find_if(
        nearest, [&](const Neighbor& neighbor) { return (weight += neighbor.weight) >= min_weight; });
    radii[point] = last == nearest.end() ? level : last->distance;
  };
  for_each_index({0, points.size()}, scan.estimate_cost(), [&](size_t) {
    size_t next = points.size();
    for (size_t i = 0; i < points.size(); ++i) {
      if (!is_removed[i] && (next == points.size() || radii[i] > radii[next])) next = i;
    }
    level = radii[next];
    is_removed[next] = true;
    outdated.clear();
    scan.for_each_distance(next, [&](size_t other, double distance) {
      if (distance <= radii[other] && radii[other] < level && !is_removed[other]) outdated.push_back(other);
    });
    for_each_index({0, outdated.size()}, scan.estimate_cost(), [&](size_t i) { update_radius(outdated[i]); });
  });
  return radii;
}

// The reduced radii at which a cluster forms and at which it first changes.
struct Lifetime {
  double birth = 0;
  double death = kInfiniteRadius;
};

// The clusters at all radii are the single-linkage clusters of max(distance, both core radii), so Prim's
// algorithm meets the longest edge within each cluster and the shortest that leaves it.
Buffer<Lifetime> compute_lifetimes(const DistanceScan& scan, const Buffer<double>& core_radii,
                                   const DbscanResult& clusters) {
  const size_t point_count = core_radii.size();
  Buffer<Lifetime> lifetimes(clusters.cluster_count, {});
  Buffer<double> lengths(point_count, kInfiniteRadius);
  Buffer<int32_t> parent_labels(point_count, kNoise);
  Buffer<bool> is_in_tree(point_count, false);
  size_t next = 0;
  for_each_index({0, point_count}, scan.estimate_cost(), [&](size_t) {
    const size_t point = std::exchange(next, point_count);
    const int32_t label = clusters.labels[point];
    is_in_tree[point] = true;
    for (const int32_t end_label : {label, parent_labels[point]}) {
      if (end_label == kNoise) continue;
      Lifetime& lifetime = lifetimes[end_label];
      if (label == parent_labels[point]) {
        lifetime.birth = std::max(lifetime.birth, lengths[point]);
      } else {
        lifetime.death = std::min(lifetime.death, lengths[point]);
      }
    }
    scan.for_each_distance(point, [&](size_t other, double distance) {
      if (is_in_tree[other]) return;
      const double length = std::max({distance, core_radii[point], core_radii[other]});
      if (length < lengths[other]) {
        lengths[other] = length;
        parent_labels[other] = label;
      }
      if (next == point_count || lengths[other] < lengths[next]) next = other;
    });
  });
  return lifetimes;
}

// For each of the ascending `radii`, the number of pairs of rows within it.
Buffer<double> count_pairs(InputView points, const DistanceScan& scan, const Buffer<double>& radii) {
  Buffer<double> counts = parallel_sums(
      points.size(), 4 * scan.estimate_cost(), radii.size(), [&](IndexRange block, double* partial) {
        for (size_t point = block.begin; point < block.end; ++point) {
          const double weight = points.weights[point];
          partial[0] += weight * (weight - 1) / 2;
          scan.for_each_distance(point, [&](size_t other, double distance) {
            if (other < point && distance <= radii.back())
              partial[std::ranges::lower_bound(radii, distance) - radii.begin()] +=
                  weight * points.weights[other];
          });
        }
      });
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

// The probability that none of `draw_count` pairs, drawn from `pair_count`, is one of `link_count`.
double compute_survival_probability(long double pair_count, long double link_count, long double draw_count) {
  // std::lgamma writes a global variable.
  const auto compute_log_factorial = [](long double n) {
    int sign = 0;
    return lgammal_r(n + 1, &sign);
  };
  const long double log_probability =
      compute_log_factorial(pair_count - link_count) -
      compute_log_factorial(pair_count - link_count - draw_count) -
      (compute_log_factorial(pair_count) - compute_log_factorial(pair_count - draw_count));
  return std::min(1.0, static_cast<double>(std::exp(log_probability)));
}

}  // namespace

std::vector<Json> compute_isolation_statistics(InputView points, const DbscanResult& clusters,
                                               size_t min_links) {
  // Above this, the logarithms of the factorials would lose the p-value's digits.
  constexpr double kMaxRowCount = 1e7;
  if (clusters.cluster_count == 0 || points.size() > kMaxIsolationPointCount) return {};
  const double row_count = std::accumulate(points.weights.begin(), points.weights.end(), 0.0);
  if (row_count > kMaxRowCount ||
      !std::ranges::all_of(points.weights, [](double weight) { return weight == std::floor(weight); }))
    return {};

  const ProgressPhase phase("ranking pairs");
  const DistanceScan scan(points, make_index_range(points.size()));
  const Buffer<Lifetime> lifetimes =
      compute_lifetimes(scan, compute_core_radii(points, scan, min_links), clusters);
  const auto get_last_radius = [](const Lifetime& lifetime) { return std::nextafter(lifetime.death, 0.0); };
  Buffer<double> radii(1, 0.0);
  for (const Lifetime& lifetime : lifetimes) {
    if (std::isfinite(lifetime.death)) radii.append(std::array{lifetime.birth, get_last_radius(lifetime)});
  }
  std::ranges::sort(radii);
  const Buffer<double> pair_counts = count_pairs(points, scan, radii);
  const auto get_rank = [&](double radius) {
    return pair_counts[std::ranges::lower_bound(radii, radius) - radii.begin()];
  };

  Buffer<double> sizes(clusters.cluster_count, 0.0);
  for (size_t i = 0; i < points.size(); ++i) {
    if (clusters.labels[i] != kNoise) sizes[clusters.labels[i]] += points.weights[i];
  }
  std::vector<Json> statistics;
  for (size_t c = 0; c < lifetimes.size(); ++c) {
    Json& saved = statistics.emplace_back(Json::make_object());
    if (!std::isfinite(lifetimes[c].death)) continue;
    // Among equal distances, the cluster forms at the last rank and changes at the first.
    const double birth_rank = get_rank(lifetimes[c].birth);
    const double isolation = get_rank(get_last_radius(lifetimes[c])) + 1 - birth_rank;
    saved.set("isolation", isolation);
    if (min_links > 1) continue;
    saved.set("p_value", compute_survival_probability(row_count * (row_count - 1) / 2 - birth_rank,
                                                      sizes[c] * (row_count - sizes[c]), isolation - 1));
  }
  return statistics;
}

}  // namespace pgc::density
