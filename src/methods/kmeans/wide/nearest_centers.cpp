#include "methods/kmeans/wide/nearest_centers.h"

#include <cmath>
#include <limits>

#include "distance/euclidean.h"
#include "methods/kmeans/wide/distance_rows.h"
#include "methods/kmeans/wide/row_scans.h"
#include "runtime/parallel.h"

namespace pgc::kmeans {

NearestTwo select_nearest_center(const double* point, const QuantizedVectors& quantized, size_t row,
                                 std::span<const uint32_t> columns, std::span<const float> distances,
                                 const Matrix& centers, const CenterIndex& index) {
  const double lowest = std::sqrt(std::max(0.0F, find_minimum(distances)));
  const double max_distance = quantized.add_max_error(row, quantized.add_max_error(row, lowest));
  const auto limit = static_cast<float>(max_distance * max_distance);

  InterruptPoller poller;
  NearestTwo nearest{0, std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};
  for (size_t c = 0; (c = find_first_at_most(distances, c, limit)) < distances.size(); ++c) {
    const double cost = compute_squared_distance(point, centers[columns[c]], centers.column_count());
    nearest.second_cost = std::min(nearest.second_cost, std::max(nearest.cost, cost));
    if (cost < nearest.cost) nearest = {static_cast<int32_t>(columns[c]), cost, nearest.second_cost};
    poller.add_cost(centers.column_count());
  }
  // CenterIndex sums in another order, which decides near ties.
  if (!(nearest.second_cost > nearest.cost * (1 + 1e-10))) nearest.index = index.find_nearest(point).index;
  return nearest;
}

NearestCenters find_nearest_centers(InputView points, const QuantizedVectors& quantized,
                                    const Matrix& centers, std::span<const uint32_t> near_centers) {
  QuantizedVectors quantized_centers(centers.row_count(), points.dims());
  parallel_for_blocks(centers.row_count(), 2 * points.dims(), [&](IndexRange block) {
    Buffer<float> vector(QuantizedVectors::get_padded_dims(points.dims()), 0.0F);
    for (size_t c = block.begin; c < block.end; ++c) {
      quantized.to_row_coordinates(centers[c], vector.data());
      quantized_centers.set_row(c, vector.data());
    }
  });

  const CenterIndex index(centers, points.space);
  NearestCenters result{Buffer<int32_t>(points.size()), Buffer<double>(points.size())};
  const auto label_point = [&, reader = PointReader(points)](size_t i, std::span<const uint32_t> columns,
                                                             std::span<const float> distances) mutable {
    const NearestTwo nearest =
        select_nearest_center(reader.read_point(i), quantized, i, columns, distances, centers, index);
    result.labels[i] = nearest.index;
    result.squared_distances[i] = nearest.cost;
  };
  for_each_distance_row(quantized, make_index_range(points.size()), {near_centers}, quantized_centers,
                        label_point);
  return result;
}

}  // namespace pgc::kmeans
