// The unweighted sample on which the selection of k runs its statistical tests.
#pragma once

#include "distance/input.h"
#include "preprocessing/encoding.h"

namespace pgc {

// A point stands for as many observations as its weight, which is an integer.
struct Observations {
  void add_point(const double* point, size_t count, size_t input_index);
  size_t size() const { return point_indices.size(); }
  const double* operator[](size_t index) const { return points[point_indices[index]]; }

  Points points;
  // For each observation, its index in `points`. Ascending.
  Buffer<uint32_t> point_indices;
  // For each of `points`, its index in the input.
  Buffer<uint32_t> input_indices;
};

// The `max_count` for the tests of the selection.
inline size_t get_observation_limit(InputView points) { return points.dims() > 64 ? 2048 : 4096; }

// Draws about `max_count` observations at most, by weight. Their number estimates the number of independent
// rows, and does not depend on the scale of the weights. Two inputs that share most of their rows also share
// most of their observations.
Observations draw_observations(InputView points, size_t max_count);

// As above, without NaN coordinates. Imputed values would form clusters of their own, so incomplete points
// are omitted unless few others remain.
Observations draw_complete_observations(InputView points, const Encoding& encoding, size_t max_count);

// The result has a Euclidean space.
Observations remove_dims(const Observations& observations, std::span<const uint32_t> removed_dims);

// One point of weight 1 for each observation. A repeated numeric value is spread uniformly over its rounding
// interval, so that the grid of counts, flags and rounded values has no gaps.
Points dither_observations(const Observations& observations);

}  // namespace pgc
