#include "methods/graph/component_merging.h"

#include <cmath>
#include <numeric>
#include <optional>

#include "runtime/parallel.h"

namespace pgc::graph {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The first points of each group, which are a random sample in the canonical order.
Buffer<uint32_t> sample_groups(std::span<const int32_t> labels, size_t group_count) {
  constexpr size_t kSampleSize = 512;
  const size_t quota = std::max<size_t>(2, kSampleSize / group_count);
  Buffer<uint32_t> counts(group_count, 0);
  Buffer<uint32_t> sample;
  for_each_index({0, labels.size()}, 4, [&](size_t i) {
    if (labels[i] >= 0 && counts[labels[i]]++ < quota) sample.push_back(i);
  });
  return sample;
}

Buffer<double> sum_group_weights(InputView points, std::span<const int32_t> labels, size_t group_count) {
  Buffer<double> weights(group_count, 0.0);
  for_each_index({0, labels.size()}, 4, [&](size_t i) {
    if (labels[i] >= 0) weights[labels[i]] += points.weights[i];
  });
  return weights;
}

size_t estimate_scan_cost(InputView points, size_t point_count) {
  return point_count * (32 + 4 * points.dims());
}

Matrix compute_group_distances(InputView points, std::span<const int32_t> labels, size_t group_count) {
  Matrix distances(group_count, group_count, kInfinity);
  const Buffer<uint32_t> sample = sample_groups(labels, group_count);
  for_each_index({0, sample.size()}, estimate_scan_cost(points, sample.size()), [&](size_t s) {
    for (size_t t = 0; t < s; ++t) {
      const int32_t a = labels[sample[s]];
      const int32_t b = labels[sample[t]];
      if (a == b) continue;
      const double distance =
          points.space.to_distance(points.compute_reduced_distance(sample[s], points, sample[t]));
      distances[a][b] = distances[b][a] = std::min(distances[a][b], distance);
    }
  });
  return distances;
}

}  // namespace

void merge_groups(InputView points, bool has_distances, size_t group_count, size_t k,
                  std::span<int32_t> labels) {
  if (group_count <= k) return;
  Matrix distances = has_distances ? compute_group_distances(points, labels, group_count)
                                   : Matrix(group_count, group_count, 1.0);
  Buffer<double> weights = sum_group_weights(points, labels, group_count);
  Buffer<int32_t> roots(group_count);
  std::iota(roots.begin(), roots.end(), 0);
  for_each_index({k, group_count}, 16 * group_count * group_count, [&](size_t) {
    std::optional<std::tuple<double, int32_t, int32_t>> best;
    for (int32_t a = 0; std::cmp_less(a, group_count); ++a) {
      for (int32_t b = 0; roots[a] == a && b < a; ++b) {
        if (roots[b] != b) continue;
        const std::tuple merge(distances[a][b] / std::sqrt(1 / weights[a] + 1 / weights[b]), a, b);
        if (!best || merge < *best) best = merge;
      }
    }
    const auto [cost, from, to] = best.value();
    weights[to] += weights[from];
    for (size_t c = 0; c < group_count; ++c)
      distances[to][c] = distances[c][to] = std::min(distances[to][c], distances[from][c]);
    std::ranges::replace(roots, from, to);
  });
  parallel_for(labels.size(), 4, [&](size_t i) {
    if (labels[i] >= 0) labels[i] = roots[labels[i]];
  });
}

void attach_components(InputView points, bool has_distances, std::span<const int32_t> components,
                       size_t group_count, std::span<int32_t> labels) {
  const Buffer<double> weights = sum_group_weights(points, labels, group_count);
  const auto heaviest = static_cast<int32_t>(std::ranges::max_element(weights) - weights.begin());
  const Buffer<uint32_t> sample = has_distances ? sample_groups(labels, group_count) : Buffer<uint32_t>();
  Buffer<int32_t> component_labels(labels.size(), -1);
  InterruptPoller poller;
  for_each_index({0, labels.size()}, 8, [&](size_t i) {
    if (labels[i] >= 0) return;
    int32_t& label = component_labels[components[i]];
    if (label < 0) {
      std::pair nearest(kInfinity, heaviest);
      for (const uint32_t other : sample) {
        nearest = std::min(nearest, {points.compute_reduced_distance(i, points, other), labels[other]});
        poller.add_cost(estimate_scan_cost(points, 1));
      }
      label = nearest.second;
    }
    labels[i] = label;
  });
}

}  // namespace pgc::graph
