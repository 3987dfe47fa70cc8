// Blocks of selected points of either input type, for one-to-many distance computation.
#pragma once

#include "distance/column_block.h"
#include "distance/input.h"

namespace pgc {

// A view of at most ColumnBlock::kMaxPoints points in an InputBlockStorage.
struct InputBlock {
  // From point `index` of `input` to the block. `out` must have the padded size of the block.
  void compute_reduced_distances(const InputView& input, size_t index, double* out) const {
    const size_t padded_count = MetricSpace::get_padded_count(point_count);
    if (!input.is_precomputed())
      return input.space.compute_reduced_distances(input.get_dense()[index], columns, stride, padded_count,
                                                   out);
    const PrecomputedItems& items = input.get_precomputed();
    for (size_t i = 0; i < padded_count; ++i)
      out[i] = items.distance_matrix->get_distance(items.item_indices[index], item_indices[i]);
  }

  // Calls consume(i, reduced_distances) for each i of `range` in order, with the reduced distances from point
  // get_index(i) of `input`; `consume` may overwrite them. `row_cost` is the estimated cycle count of one i.
  template <class GetIndex, class Consumer>
  void for_each_row(const InputView& input, IndexRange range, size_t row_cost, const GetIndex& get_index,
                    const Consumer& consume) const {
    if (!input.is_precomputed()) {
      const Points& points = input.get_dense();
      return ColumnBlock{columns, stride, point_count}.for_each_row(
          points.space, range, row_cost, [&](size_t i) { return points[get_index(i)]; }, consume);
    }
    alignas(64) std::array<double, ColumnBlock::kMaxPoints> row;
    for_each_index(range, row_cost, [&](size_t i) {
      compute_reduced_distances(input, get_index(i), row.data());
      consume(i, row.data());
    });
  }

  // Column-major coordinates for dense points, or item indices for precomputed distances; the other is null.
  const double* columns;
  const uint32_t* item_indices;
  size_t stride;
  size_t point_count;
};

// Copies of points in consecutive blocks. A block occupies `stride` slots, a multiple of the SIMD width, and
// is identified by its first slot.
class InputBlockStorage {
 public:
  explicit InputBlockStorage(const InputView& input)
      : is_precomputed_(input.is_precomputed()), dims_(input.dims()) {}

  void reserve(size_t slot_count) {
    is_precomputed_ ? item_indices_.reserve(slot_count) : columns_.reserve(slot_count * dims_);
  }
  // Discards the contents.
  void resize(size_t slot_count) {
    item_indices_.clear();
    columns_.clear();
    is_precomputed_ ? item_indices_.resize(slot_count) : columns_.resize(slot_count * dims_);
  }

  // Copies point get_index(lane) of `input` for each lane below `stride`.
  template <class GetIndex>
  void fill_block(size_t first_slot, size_t stride, const InputView& input, const GetIndex& get_index) {
    if (is_precomputed_) {
      for (size_t lane = 0; lane < stride; ++lane)
        item_indices_[first_slot + lane] = input.get_precomputed().item_indices[get_index(lane)];
    } else {
      const Points& points = input.get_dense();
      transpose_points([&](size_t lane) { return points[get_index(lane)]; }, stride, dims_,
                       columns_.data() + first_slot * dims_, stride);
    }
  }

  // The points in `lanes` of a block. The padded size of `lanes` must end within the block.
  InputBlock get_block(size_t first_slot, size_t stride, IndexRange lanes) const {
    if (is_precomputed_) return {nullptr, &item_indices_[first_slot + lanes.begin], stride, lanes.size()};
    return {columns_.data() + first_slot * dims_ + lanes.begin, nullptr, stride, lanes.size()};
  }

 private:
  bool is_precomputed_;
  size_t dims_;
  Buffer<double> columns_;
  Buffer<uint32_t> item_indices_;
};

}  // namespace pgc
