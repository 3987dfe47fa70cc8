// The distances from points to the centers that can be their nearest, computed in blocks on all threads.
#pragma once

#include <functional>

#include "neighbors/quantized_vectors.h"

namespace pgc::kmeans {

// distances[m] is the squared distance from the point rows[index] to the center columns[m]. `columns` is
// ascending and not empty. Each task calls its own copy.
using DistanceRowConsumer =
    std::function<void(size_t index, std::span<const uint32_t> columns, std::span<const float> distances)>;

// A center more than twice as far from a point's current center as the point is cannot be nearer to it
// (Phillips, 2002). With a lower `max_ratio`, the nearest center may be omitted.
struct CenterFilterOptions {
  // Indexed like `rows`. If empty, no center is omitted.
  std::span<const uint32_t> labels;
  double max_ratio = 2;
};

void for_each_distance_row(const QuantizedVectors& points, std::span<const uint32_t> rows,
                           CenterFilterOptions options, const QuantizedVectors& centers,
                           const DistanceRowConsumer& consume_row);

}  // namespace pgc::kmeans
