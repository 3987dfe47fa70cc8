#include "methods/hierarchy/column_blocks.h"

#include "runtime/parallel.h"

namespace pgc::hierarchy {

void ColumnBlocks::assign(std::span<const uint32_t> point_indices) {
  const size_t dims = points_.dims();
  const Norm norm = points_.space.get_norm();
  size_ = point_indices.size();
  // A range may start at any index and is read in complete SIMD vectors.
  stride_ = std::min(kBlockSize, MetricSpace::get_padded_count(size_)) + MetricSpace::get_padded_count(1);
  block_cost_ = stride_ * (norm == Norm::minkowski    ? 64 * (dims + 1)
                           : points_.is_precomputed() ? 32
                                                      : 2 + dims / 4);
  storage_.resize(block_count() * stride_);
  parallel_for(block_count(), 4 * stride_ * (dims + 4), [&](size_t block_index) {
    storage_.fill_block(block_index * stride_, stride_, points_, [&](size_t lane) {
      return point_indices[std::min(block_index * kBlockSize + lane, size_ - 1)];
    });
  });
}

InputBlock ColumnBlocks::get_block_view(IndexRange block_range) const {
  const size_t first_lane = block_range.begin % kBlockSize;
  return storage_.get_block(block_range.begin / kBlockSize * stride_, stride_,
                            {first_lane, first_lane + block_range.size()});
}

void ColumnBlocks::compute_reduced_distances(size_t point_index, IndexRange block_range, double* out) const {
  get_block_view(block_range).compute_reduced_distances(points_, point_index, out);
}

void ColumnBlocks::compute_distances(size_t point_index, IndexRange block_range, double* out) const {
  compute_reduced_distances(point_index, block_range, out);
  points_.space.to_distances(out, block_range.size());
}

void ColumnBlocks::compute_distances(size_t point_index, double* out) const {
  parallel_for(block_count(), get_block_cost(), [&](size_t block_index) {
    compute_distances(point_index, (*this)[block_index], out + (*this)[block_index].begin);
  });
}

}  // namespace pgc::hierarchy
