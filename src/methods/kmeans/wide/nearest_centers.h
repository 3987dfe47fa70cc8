// The exact assignment of points to their nearest centers, with quantized distances as a filter.
#pragma once

#include "neighbors/center_index.h"
#include "neighbors/quantized_vectors.h"

namespace pgc::kmeans {

// The center that `index` gives `point`, which is row `row` of `quantized`. `columns` and `distances` are the
// arguments of a DistanceRowConsumer. `second_cost` is only an upper bound.
NearestTwo select_nearest_center(const double* point, const QuantizedVectors& quantized, size_t row,
                                 std::span<const uint32_t> columns, std::span<const float> distances,
                                 const Matrix& centers, const CenterIndex& index);

// Indexed by point.
struct NearestCenters {
  Buffer<int32_t> labels;
  Buffer<double> squared_distances;
};

// Returns the label that CenterIndex::find_nearest gives each point. `quantized` was built from `points`, and
// the centers lie in their convex hull or on their sphere. `near_centers` is a guess for each point, which
// only saves time.
NearestCenters find_nearest_centers(InputView points, const QuantizedVectors& quantized,
                                    const Matrix& centers, std::span<const uint32_t> near_centers);

}  // namespace pgc::kmeans
