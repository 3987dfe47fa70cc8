// A uniform grid over points in the plane, for range queries of one radius. The diagonal of a cell is just
// below the radius, so the points of a cell are all neighbors, and every neighbor is within kReach cells.
#pragma once

#include <bit>
#include <optional>

#include "distance/points.h"
#include "runtime/grouped_indices.h"

namespace pgc::density {

// Only nonempty cells have an index, in row-major order. The grid index of a point is its position after
// sorting by cell.
class CellGrid {
 public:
  static constexpr int kReach = 2;

  // Empty if the bounding box of `points` has too many cells. `points` has two Euclidean dimensions.
  static std::optional<CellGrid> try_create(const Points& points, double reduced_radius);

  size_t size() const { return cell_indices_.size(); }
  size_t get_cell_count() const { return cell_keys_.size(); }
  uint32_t get_cell_index(size_t point_index) const { return cell_indices_[point_index]; }
  uint32_t get_point_index(size_t grid_index) const { return members_.get_indices()[grid_index]; }

  // The cells that are `row_offset` rows from `cell`, and at most `reach` columns.
  IndexRange find_cells(size_t cell, int row_offset, int reach = kReach) const {
    const size_t key = cell_keys_[cell] + row_offset * column_count_;
    return {count_cells_before(key - reach), count_cells_before(key + reach + 1)};
  }
  // The grid indices of the points of one cell, or of consecutive cells.
  IndexRange get_points(size_t cell) const { return members_.get_range(cell); }
  IndexRange get_points(IndexRange cells) const {
    return {get_points(cells.begin).begin, get_points(cells.end).begin};
  }

  std::array<double, 2> get_coords(size_t grid_index) const { return {x_[grid_index], y_[grid_index]}; }
  // Bit-identical to MetricSpace::compute_reduced_distance.
  double compute_reduced_distance(size_t a, size_t b) const {
    const double dx = x_[a] - x_[b];
    const double dy = y_[a] - y_[b];
    return dx * dx + dy * dy;
  }

  double sum_cell_weights(size_t cell) const;
  // Whether the points of `candidates` within the radius of `grid_index` have a total weight of at least
  // `min_weight`.
  bool has_neighbor_weight(size_t grid_index, std::span<const IndexRange> candidates,
                           double min_weight) const;

 private:
  // A rank structure over the cell keys: one bit for each of 64 keys, and the number of set bits before them.
  struct KeyBlock {
    uint64_t is_nonempty;
    size_t preceding_count;
  };

  // `keys` has row * column_count + column for each point.
  CellGrid(const Points& points, double reduced_radius, Buffer<uint32_t> keys, size_t column_count,
           size_t row_count);
  Buffer<uint32_t> index_cells(Buffer<uint32_t> keys);
  void gather_points(const Points& points);

  size_t count_cells_before(size_t key) const {
    const KeyBlock& block = key_blocks_[key / 64];
    return block.preceding_count + count_set_bits(block.is_nonempty & ((uint64_t{1} << key % 64) - 1));
  }
  // std::popcount is a library call on baseline x86-64.
  static size_t count_set_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
  }

  double reduced_radius_;
  int64_t column_count_;
  Buffer<KeyBlock> key_blocks_;
  Buffer<uint32_t> cell_keys_;
  // By point index.
  Buffer<uint32_t> cell_indices_;
  // Has one more, empty group after the last cell.
  GroupedIndices members_;
  // By grid index, and padded for vector loads. `weights_` is empty if all weights are 1.
  Buffer<double> x_;
  Buffer<double> y_;
  Buffer<double> weights_;
};

}  // namespace pgc::density
