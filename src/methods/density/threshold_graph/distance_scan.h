// Exhaustive distances from one point to a fixed set of points.
#pragma once

#include "distance/input_block.h"

namespace pgc::density {

class DistanceScan {
 public:
  // `members` are indices of `points`, which must outlive this object.
  DistanceScan(InputView points, std::span<const uint32_t> members)
      : points_(points), size_(members.size()), storage_(points) {
    storage_.resize(MetricSpace::get_padded_count(size_));
    for_each_index({0, get_block_count()}, 4 * kBlockSize * points.dims(), [&](size_t block) {
      const IndexRange range = get_block_range(block);
      storage_.fill_block(range.begin, MetricSpace::get_padded_count(range.size()), points,
                          [&](size_t lane) { return members[std::min(range.begin + lane, range.end - 1)]; });
    });
  }

  // Estimated CPU cycles of for_each_distance().
  size_t estimate_cost() const { return size_ * (points_.is_precomputed() ? 64 : 8 + points_.dims()); }

  // Calls body(member index, reduced distance from `point`) in ascending order. Thread-safe.
  template <class Body>
  void for_each_distance(size_t point, const Body& body) const {
    std::array<double, kBlockSize> distances;
    for_each_index({0, get_block_count()}, kBlockSize * points_.dims(), [&](size_t block) {
      const IndexRange range = get_block_range(block);
      storage_.get_block(range.begin, MetricSpace::get_padded_count(range.size()), {0, range.size()})
          .compute_reduced_distances(points_, point, distances.data());
      for (size_t i = range.begin; i < range.end; ++i) body(i, distances[i - range.begin]);
    });
  }

 private:
  static constexpr size_t kBlockSize = ColumnBlock::kMaxPoints;

  size_t get_block_count() const { return (size_ + kBlockSize - 1) / kBlockSize; }
  IndexRange get_block_range(size_t block) const {
    return {block * kBlockSize, std::min(size_, (block + 1) * kBlockSize)};
  }

  InputView points_;
  size_t size_;
  InputBlockStorage storage_;
};

}  // namespace pgc::density
