// An index of stored points for k-nearest-neighbor queries from new points, in any metric space.
#pragma once

#include <memory>
#include <optional>

#include "neighbors/graph/neighbor_graph.h"

namespace pgc {

class KdTree;

class NeighborIndex {
 public:
  // `coords` and `space` must outlive the index. A prefix of `coords` should be a random sample.
  NeighborIndex(const Matrix& coords, const MetricSpace& space,
                NeighborSearch search = NeighborSearch::automatic);
  NeighborIndex(const NeighborIndex&) = delete;
  NeighborIndex& operator=(const NeighborIndex&) = delete;
  ~NeighborIndex();

  // Row q of the result has the min(neighbor_count, coords.row_count()) stored points nearest to queries[q].
  // It does not depend on the other queries, its distances are exact, and if a stored point equals the query,
  // its first distance is 0. Thread-safe, and parallel unless it is called from a parallel task. If
  // uses_cells(), it is several times faster per query in a batch of thousands.
  NeighborGraph find_neighbors(std::span<const double* const> queries, size_t neighbor_count) const;

  // Whether the index is an ivf::CellIndex rather than a k-d tree. Its search may be exact too.
  static bool uses_cells(size_t point_count, const MetricSpace& space, NeighborSearch search);
  // Requires !uses_cells().
  const KdTree& get_tree() const { return *tree_; }
  // The first stored point with the coordinates and missing values of `point`. Requires uses_cells().
  std::optional<uint32_t> find_equal_point(const double* point) const;

  // In CPU cycles.
  static size_t estimate_query_cost(size_t point_count, const MetricSpace& space,
                                    NeighborSearch search = NeighborSearch::automatic);

 private:
  class CellSearch;

  std::unique_ptr<KdTree> tree_;
  std::unique_ptr<CellSearch> cell_search_;
};

}  // namespace pgc
