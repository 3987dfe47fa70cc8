#include "preprocessing/coreset.h"

#include <cmath>

#include "distance/euclidean.h"
#include "runtime/parallel.h"

namespace pgc {

Matrix compute_mean(const Points& points) {
  const size_t dims = points.space.numeric_dims;
  const Buffer<double> sums =
      parallel_sums(points.size(), 8 + dims, dims + 1, [&](IndexRange block, double* partial) {
        for (size_t i = block.begin; i < block.end; ++i)
          accumulate_weighted_point(points[i], points.weights[i], dims, partial);
      });
  Matrix mean(1, dims);
  for (size_t j = 0; j < dims; ++j) mean[0][j] = sums[j] / sums[dims];
  return mean;
}

WeightedIndices sample_coreset_indices(std::span<const double> weights,
                                       std::span<const double> squared_distances, size_t sample_size,
                                       SplitMix64& random) {
  const Buffer<double> totals = parallel_sums(weights.size(), 4, 2, [&](IndexRange block, double* partial) {
    double weight = 0;
    double sum_of_squares = 0;
    for (size_t i = block.begin; i < block.end; ++i) {
      weight += weights[i];
      sum_of_squares += weights[i] * squared_distances[i];
    }
    partial[0] += weight;
    partial[1] += sum_of_squares;
  });

  // The points are already in random order, so systematic sampling draws without replacement in one pass. 10%
  // of the probability is uniform; otherwise a few points of large weight would be the entire sample.
  const auto expected_count = static_cast<double>(sample_size);
  const double uniform_term = 0.1 * expected_count / static_cast<double>(weights.size());
  const double weight_factor = 0.5 * expected_count / totals[0];
  const double distance_factor = totals[1] > 0 ? 0.4 * expected_count / totals[1] : 0;
  WeightedIndices sample;
  double cumulative_probability = random.next_uniform();
  for_each_index({0, weights.size()}, 8, [&](size_t i) {
    const double probability =
        std::min(1.0, uniform_term + weights[i] * (weight_factor + distance_factor * squared_distances[i]));
    cumulative_probability += probability;
    if (cumulative_probability < 1) return;
    cumulative_probability -= 1;
    sample.indices.push_back(i);
    sample.weights.push_back(weights[i] / probability);
  });
  return sample;
}

Points sample_coreset(const Points& points, size_t sample_size, SplitMix64& random) {
  const size_t dims = points.space.numeric_dims;
  const Matrix mean = compute_mean(points);
  Buffer<double> squared_distances(points.size());
  parallel_for(points.size(), 8 + dims, [&](size_t i) {
    const double squared_distance = compute_squared_distance(points[i], mean[0], dims);
    // A point with missing values is sampled by weight only.
    squared_distances[i] = std::isnan(squared_distance) ? 0 : squared_distance;
  });
  WeightedIndices selected = sample_coreset_indices(points.weights, squared_distances, sample_size, random);
  Points sample = points.select_subset(selected.indices);
  sample.weights = std::move(selected.weights);
  return sample;
}

Input sample_coreset(InputView points, size_t sample_size, SplitMix64& random) {
  if (!points.is_precomputed()) return sample_coreset(points.get_dense(), sample_size, random);
  // Items have no mean, so the distance term is taken from their indices, which are in random order.
  const PrecomputedItems& items = points.get_precomputed();
  Points indices(Matrix(points.size(), 1), items.weights);
  for_each_index({0, points.size()}, 2, [&](size_t i) { indices.coords[i][0] = items.item_indices[i]; });
  Points sampled_indices = sample_coreset(indices, sample_size, random);
  PrecomputedItems sample{items.distance_matrix, Buffer<uint32_t>(sampled_indices.size()),
                          std::move(sampled_indices.weights)};
  for_each_index({0, sample.item_indices.size()}, 2,
                 [&](size_t i) { sample.item_indices[i] = static_cast<uint32_t>(sampled_indices[i][0]); });
  return sample;
}

}  // namespace pgc
