#include "point_generators.h"

#include <rapidcheck.h>

#include <cmath>
#include <limits>

#include "support.h"

namespace pgc::test {
namespace {

PrecomputedItems generate_precomputed_points(size_t count, SplitMix64& random) {
  const uint64_t salt = random.next_uint64();
  const uint64_t one_in = 1 + random.next_below(40);
  auto pairs = std::make_shared<SparseDistanceMatrix>();
  Buffer<uint32_t> item_indices(count);
  for (size_t a = 0; a < count; ++a) {
    item_indices[a] = count - 1 - a;
    pairs->row_offsets.push_back(pairs->neighbors.size());
    for (size_t b = 0; b < count; ++b) {
      const uint64_t hash = mix64(salt + std::min(a, b) * count + std::max(a, b));
      if (a == b || hash % one_in != 0) continue;
      pairs->neighbors.push_back(b);
      pairs->distances.push_back(static_cast<double>(hash >> 57));
    }
  }
  pairs->row_offsets.push_back(pairs->neighbors.size());
  return {pairs, item_indices, Buffer<double>(count, 1.0)};
}

Points generate_dense_points(size_t count, Metric metric, SplitMix64& random) {
  constexpr std::array<size_t, 10> kDims{1, 2, 2, 3, 3, 5, 8, 17, 40, 100};
  const size_t dims = kDims[random.next_below(metric == Metric::minkowski ? 7 : kDims.size())];
  Points points = make_points(make_blobs(count, dims, 1 + random.next_below(6), random.next_uint64(),
                                         random.next_below(2) == 0 ? 0 : 0.5));
  points.space.metric = metric;
  points.space.p = random.next_below(2) == 0 ? 3 : 1.5;
  if (metric == Metric::jaccard) {
    for (double& value : points.coords.get_values()) value = value > 0 ? 1 : 0;
  } else if (random.next_below(4) == 0) {
    for (size_t c = 1 + random.next_below(dims); c > 0; --c)
      points.space.categories.push_back({3, c % 2 == 0 ? 1 : 2.5});
    points.space.numeric_dims -= points.space.categories.size();
    for (size_t i = 0; i < count; ++i) {
      for (double& value : points.coords.get_row(i).subspan(points.space.numeric_dims))
        value = std::fmod(std::floor(std::abs(value)), 3);
    }
  } else if (random.next_below(8) == 0) {
    points.coords[0][0] = 1e12;
  }
  return points;
}

}  // namespace

uint64_t generate_seed() { return *rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<uint64_t>())); }

Input generate_points(uint64_t seed, size_t max_count) {
  using enum Metric;
  constexpr std::array kMetrics{euclidean, euclidean, euclidean, manhattan,
                                chebyshev, minkowski, jaccard,   precomputed};
  SplitMix64 random(seed);
  const size_t count = 1 + random.next_below(random.next_below(4) == 0 ? 40 : max_count);
  const Metric metric = kMetrics[random.next_below(kMetrics.size())];
  Input points = metric == precomputed ? Input(generate_precomputed_points(count, random))
                                       : generate_dense_points(count, metric, random);
  if (random.next_below(2) == 0) {
    for (double& weight : points.get_weights())
      weight = random.next_below(2) == 0 ? 1 : 0.25 * static_cast<double>(1 + random.next_below(12));
  }
  return points;
}

Buffer<double> compute_reference_core_distances(InputView points, double min_weight) {
  Buffer<double> cores(points.size(), std::numeric_limits<double>::infinity());
  for (size_t a = 0; a < points.size(); ++a) {
    std::vector<std::pair<double, double>> neighbors;
    for (size_t b = 0; b < points.size(); ++b)
      neighbors.emplace_back(points.compute_reduced_distance(a, points, b), points.weights[b]);
    std::ranges::sort(neighbors);
    double sum = 0;
    const auto last =
        std::ranges::find_if(neighbors, [&](auto other) { return (sum += other.second) >= min_weight; });
    if (last != neighbors.end()) cores[a] = last->first;
  }
  return cores;
}

}  // namespace pgc::test
