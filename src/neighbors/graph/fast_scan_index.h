// A search for the neighbors of all points in data of high intrinsic dimension, where a query must be
// compared with thousands of points whatever the index. It saves work in two ways.
//
// The members of a cell are sorted into shells by their distance to its centroid. In many dimensions the
// angle at the centroid between a query and a member is rarely small, so a query skips each shell whose
// median point would need a cosine above `max_cosine` to enter its list.
//
// The direction of a member from its centroid has 2 or 4 bits per dimension, so one byte shuffle multiplies a
// query with a vector of members (PQ Fast Scan: Andre, Kermarrec and Le Scouarnec, 2015). Only the pairs that
// pass this estimate get a 16-bit distance.
#pragma once

#include "neighbors/graph/candidate_lists.h"
#include "neighbors/graph/fast_scan_kernels.h"
#include "neighbors/graph/vector_panels.h"
#include "runtime/grouped_indices.h"

namespace pgc::ivf {

class FastScanIndex {
 public:
  struct ComparisonCounts {
    size_t estimate_count = 0;
    size_t distance_count = 0;
  };

  // No cell is empty.
  FastScanIndex(const QuantizedVectors& vectors, const GroupedIndices& cells);

  static size_t estimate_bytes(size_t point_count, size_t dims);

  size_t get_cell_count() const { return centroids_.size(); }
  size_t get_table_count() const { return table_count_; }
  // The cosine at which `query` finds `point`, if its list ends at `threshold`.
  float compute_required_cosine(uint32_t query, uint32_t point, DistanceCode threshold) const;

  // Fills a list for each point, which excludes the point itself.
  void search_all_points(float max_cosine, CandidateLists& lists) const;
  // The same for `points` only. List i is that of points[i].
  ComparisonCounts search_sample(std::span<const uint32_t> points, float max_cosine,
                                 CandidateLists& lists) const;

 private:
  class BatchSearch;

  void encode_cell(const QuantizedVectors& vectors, size_t cell, std::span<const uint32_t> members);
  // A slot is an index into the concatenation of the shells.
  IndexRange get_slots(size_t cell) const { return cell_slots_[cell]; }
  size_t find_cell(size_t slot) const;
  // In ascending order of the expected distance from `own_cell` to their innermost point.
  Buffer<uint32_t> order_cells(size_t own_cell) const;
  // `slots` are in one cell, and `list_indices` has an element for each.
  ComparisonCounts search_slots(IndexRange slots, float max_cosine, CandidateLists& lists,
                                const uint32_t* list_indices) const;

  size_t table_count_;
  QuantizedVectors centroids_;
  VectorPanels centroid_panels_;
  // Each starts at a multiple of kShellSize.
  Buffer<IndexRange> cell_slots_;
  // From the median of the first shell to that of the last.
  Buffer<RadiusRange> cell_radii_;
  Buffer<ShellRadii> shell_radii_;
  Buffer<uint32_t> point_slots_;
  // Indexed by slot.
  Buffer<uint32_t> slot_points_;
  QuantizedVectors vectors_;
  Buffer<float> radii_;
  Buffer<float> offsets_;
  // Shell::codes of each shell.
  Buffer<uint8_t> codes_;
};

}  // namespace pgc::ivf
