#include "methods/density/k_distances.h"

#include <cmath>

#include "neighbors/core_distances.h"
#include "runtime/sort.h"

namespace pgc::density {
namespace {

// The distance at which `curve` is farthest below the chord between its endpoints.
double find_knee(const KDistances& curve) {
  const Buffer<double>& distances = curve.distances;
  const size_t finite_count = std::ranges::lower_bound(distances, INFINITY) - distances.begin();
  if (finite_count == 0) return 0;
  Buffer<double> cumulative_weights(finite_count);
  double total_weight = 0;
  for_each_index({0, finite_count}, 4,
                 [&](size_t i) { cumulative_weights[i] = total_weight += curve.weights[i]; });

  // A few distant outliers would compress the rest of the curve, so its maximum is capped at
  // kMaxPercentileRatio times the 99th percentile.
  constexpr double kMaxPercentileRatio = 3;
  const size_t percentile_end =
      std::ranges::upper_bound(cumulative_weights, (0.99 + 1e-9) * total_weight) - cumulative_weights.begin();
  const double percentile_distance = distances[percentile_end == 0 ? 0 : percentile_end - 1];
  const double max_distance = percentile_distance > 0 ? std::min(distances[finite_count - 1],
                                                                 kMaxPercentileRatio * percentile_distance)
                                                      : distances[finite_count - 1];
  if (max_distance == distances[0]) return max_distance;

  double knee = 0;
  double max_deviation = -INFINITY;
  for_each_index({0, finite_count}, 16, [&](size_t i) {
    const double deviation =
        cumulative_weights[i] / total_weight - (distances[i] - distances[0]) / (max_distance - distances[0]);
    // The margin resolves ties in the same way for any scale of the weights.
    if (deviation <= max_deviation + 1e-9) return;
    max_deviation = deviation;
    knee = distances[i];
  });
  return knee;
}

// Point indices, each with the total weight that it represents.
struct KneeSample {
  Buffer<uint32_t> points;
  Buffer<double> weights;
};

KneeSample select_all_points(InputView points, double max_weight) {
  KneeSample sample{Buffer<uint32_t>(points.size()), Buffer<double>(points.size())};
  parallel_for(points.size(), 2, [&](size_t i) {
    sample.points[i] = i;
    sample.weights[i] = std::min(points.weights[i], max_weight);
  });
  return sample;
}

// A k-NN search for every point costs several times as much as DBSCAN, and kSampleSize points determine the
// curve's shape. The points are in random order, so they are sampled systematically by weight.
KneeSample sample_for_knee(InputView points, double min_points) {
  constexpr size_t kSampleSize = 32'768;
  // Otherwise one frequent row, whose k-distance is 0, would determine the knee.
  const double max_weight = 10 * min_points;
  if (points.size() <= kSampleSize) return select_all_points(points, max_weight);
  const auto get_weight = [&](size_t i) { return std::min(points.weights[i], max_weight); };
  const double weight_step = parallel_sum(points.size(), 1, get_weight) / kSampleSize;
  KneeSample sample;
  double cumulative_probability = 0;
  for_each_index({0, points.size()}, 8, [&](size_t i) {
    cumulative_probability += std::min(1.0, get_weight(i) / weight_step);
    if (cumulative_probability < 0.5) return;
    cumulative_probability -= 1;
    sample.points.push_back(i);
    sample.weights.push_back(std::max(weight_step, get_weight(i)));
  });
  return sample;
}

// `core_distances` contains reduced distances, indexed by point.
KDistances build_curve(const MetricSpace& space, const Buffer<double>& core_distances,
                       const KneeSample& sample) {
  const size_t sample_size = sample.points.size();
  Buffer<double> sampled_distances(sample_size);
  parallel_for(sample_size, 8, [&](size_t i) { sampled_distances[i] = core_distances[sample.points[i]]; });
  KDistances curve{Buffer<double>(sample_size), Buffer<double>(sample_size),
                   argsort(sampled_distances.data(), sample_size)};
  parallel_for(sample_size, 64, [&](size_t i) {
    const size_t sample_index = curve.point_indices[i];
    curve.distances[i] = std::isinf(sampled_distances[sample_index])
                             ? sampled_distances[sample_index]
                             : space.to_distance(sampled_distances[sample_index]);
    curve.weights[i] = sample.weights[sample_index];
    curve.point_indices[i] = sample.points[sample_index];
  });
  return curve;
}

}  // namespace

double estimate_knee(InputView points, double min_points) {
  const KneeSample sample = sample_for_knee(points, min_points);
  Buffer<bool> is_sampled(points.size(), false);
  for (const uint32_t i : sample.points) is_sampled[i] = true;
  return find_knee(build_curve(points.space, compute_core_distances(points, min_points, is_sampled), sample));
}

KDistances compute_k_distances(InputView points, double min_points) {
  const Buffer<double> core_distances = compute_core_distances(points, min_points);
  KDistances curve = build_curve(points.space, core_distances, select_all_points(points, INFINITY));
  curve.min_points = min_points;
  curve.knee = find_knee(build_curve(points.space, core_distances, sample_for_knee(points, min_points)));
  return curve;
}

}  // namespace pgc::density
