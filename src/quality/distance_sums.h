// Weighted sums of distances from a batch of query points, one per SIMD lane, to many reference points.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "distance/input_block.h"

namespace pgc {

class DistanceSums {
 public:
  static constexpr size_t kBatchSize = 32;
  using Sums = std::array<double, kBatchSize>;

  // `query_indices` selects 1 to kBatchSize of `points`.
  DistanceSums(InputView points, std::span<const uint32_t> query_indices);

  // For each query, the weighted sum of its distances to `range` of `references`, in the metric's units.
  Sums sum_distances_to(InputView references, IndexRange range);

 private:
  InputBlockStorage storage_;
  InterruptPoller poller_;
};

}  // namespace pgc
