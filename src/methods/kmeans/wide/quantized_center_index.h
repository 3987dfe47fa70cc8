// Nearest-center search for batches of wide points, with quantized distances as a filter.
#pragma once

#include "neighbors/center_index.h"
#include "neighbors/quantized_vectors.h"

namespace pgc::kmeans {

class QuantizedCenterIndex {
 public:
  // Whether the index supports `space`, and is faster than CenterIndex.
  static bool is_suitable(const MetricSpace& space, size_t center_count);

  // `centers` and `exact_index`, which was built from them, must outlive this index.
  QuantizedCenterIndex(const Matrix& centers, const CenterIndex& exact_index);

  // Sets each label to that of CenterIndex::find_nearest.
  void find_nearest(const Matrix& points, IndexRange range, int32_t* labels) const;
  // The cost per point by which to size the batches of find_nearest().
  size_t estimate_batch_cost() const;

 private:
  const Matrix& centers_;
  const CenterIndex& exact_index_;
  QuantizedVectors quantized_centers_;
};

}  // namespace pgc::kmeans
