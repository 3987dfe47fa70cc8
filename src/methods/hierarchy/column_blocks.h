// A copy of selected points in column-major blocks, for vectorized one-to-many distance computation.
#pragma once

#include <span>

#include "distance/input_block.h"

namespace pgc::hierarchy {

class ColumnBlocks {
 public:
  static constexpr size_t kBlockSize = ColumnBlock::kMaxPoints;

  static size_t estimate_bytes(InputView points) {
    return (points.size() + 2 * kBlockSize) * points.dims() * 9;
  }

  explicit ColumnBlocks(InputView points) : points_(points), storage_(points) {}
  void assign(std::span<const uint32_t> point_indices);

  size_t size() const { return size_; }
  size_t block_count() const { return (size_ + kBlockSize - 1) / kBlockSize; }
  // The range of `point_indices` that a block contains.
  IndexRange operator[](size_t block_index) const {
    return {block_index * kBlockSize, std::min(size_, (block_index + 1) * kBlockSize)};
  }
  // Estimated CPU cycles for the distances from one point to one block.
  size_t get_block_cost() const { return block_cost_; }

  // From point `point_index` to `block_range`, which lies within one block. `out` must have the padded size
  // of the range; the padding receives finite values.
  void compute_reduced_distances(size_t point_index, IndexRange block_range, double* out) const;
  void compute_distances(size_t point_index, IndexRange block_range, double* out) const;
  // Computes reduced distances from point get_index(i) for each i in `range`, faster than separate calls. See
  // InputBlock::for_each_row.
  template <class GetIndex, class Callback>
  void for_each_row(IndexRange range, const GetIndex& get_index, IndexRange block_range,
                    const Callback& callback) const {
    get_block_view(block_range).for_each_row(points_, range, block_cost_, get_index, callback);
  }
  // From point `point_index` to all selected points, in parallel.
  void compute_distances(size_t point_index, double* out) const;

 private:
  InputBlock get_block_view(IndexRange block_range) const;

  InputView points_;
  size_t size_ = 0;
  size_t stride_ = 0;
  size_t block_cost_ = 0;
  InputBlockStorage storage_;
};

}  // namespace pgc::hierarchy
