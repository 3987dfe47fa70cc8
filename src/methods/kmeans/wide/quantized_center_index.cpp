#include "methods/kmeans/wide/quantized_center_index.h"

#include "methods/kmeans/wide/distance_rows.h"
#include "methods/kmeans/wide/nearest_centers.h"

namespace pgc::kmeans {

bool QuantizedCenterIndex::is_suitable(const MetricSpace& space, size_t center_count) {
  constexpr size_t kMinDims = 32;
  // With fewer centers, quantizing a point costs more than it saves.
  constexpr size_t kMinCenterCount = 32;
  return space.get_norm() == Norm::euclidean && space.categories.empty() && space.numeric_dims >= kMinDims &&
         center_count >= kMinCenterCount;
}

QuantizedCenterIndex::QuantizedCenterIndex(const Matrix& centers, const CenterIndex& exact_index)
    : centers_(centers),
      exact_index_(exact_index),
      quantized_centers_(Points(centers, Buffer<double>(centers.row_count(), 1.0))) {}

size_t QuantizedCenterIndex::estimate_batch_cost() const {
  // A smaller batch would be limited by the memory bandwidth. find_nearest() checks for interrupts itself.
  constexpr size_t kMinBatchSize = 64;
  return std::min((centers_.row_count() + 32) * quantized_centers_.estimate_distance_cost(),
                  kCostPerInterruptCheck / kMinBatchSize);
}

void QuantizedCenterIndex::find_nearest(const Matrix& points, IndexRange range, int32_t* labels) const {
  // The centers' norms are below 2^40. Beyond this, a squared distance could overflow a float.
  constexpr float kMaxMagnitude = 0x1p50F;
  const size_t dims = centers_.column_count();
  QuantizedVectors quantized(range.size(), dims);
  Buffer<uint32_t> rows;
  Buffer<float> vector(QuantizedVectors::get_padded_dims(dims), 0.0F);
  InterruptPoller poller;
  for (uint32_t row = 0; row < range.size(); ++row) {
    quantized_centers_.to_row_coordinates(points[range.begin + row], vector.data());
    int out_of_range_count = 0;
    for (const float value : vector) out_of_range_count += std::abs(value) < kMaxMagnitude ? 0 : 1;
    if (out_of_range_count == 0) {
      quantized.set_row(row, vector.data());
      rows.push_back(row);
    } else {
      labels[row] = exact_index_.find_nearest(points[range.begin + row]).index;
    }
    poller.add_cost(out_of_range_count == 0 ? 4 * dims : exact_index_.estimate_query_cost());
  }
  for_each_distance_row(
      quantized, rows, {}, quantized_centers_,
      [&](size_t index, std::span<const uint32_t> columns, std::span<const float> distances) {
        const uint32_t row = rows[index];
        labels[row] = select_nearest_center(points[range.begin + row], quantized, row, columns, distances,
                                            centers_, exact_index_)
                          .index;
      });
}

}  // namespace pgc::kmeans
