// An inverted file index (Sivic and Zisserman, 2003): the points are partitioned into cells, and a query
// scans ("probes") only the cells with the nearest centroids. The queries that probe a cell scan it together,
// as a matrix product. Cells are chosen in a EuclideanEmbedding, and scanned in the true metric.
#pragma once

#include "neighbors/graph/candidate_lists.h"
#include "neighbors/graph/cell_partition.h"
#include "neighbors/graph/euclidean_embedding.h"

namespace pgc::ivf {

// Indices into a QuerySet.
using QueryList = std::span<const uint32_t>;

struct QuerySet {
  size_t size() const { return points.count; }

  PointSource points;
  QuantizedVectors vectors;
};

class CellIndex {
 public:
  // Appends the cells that a query probes, given its codes to the centroids.
  using CellSelector =
      std::function<void(uint32_t query, std::span<DistanceCode> codes, Buffer<uint32_t>& cells)>;
  using CellScanner = std::function<void(size_t cell, QueryList queries)>;

  // `points` is not empty, and a prefix should be a random sample. Their coordinates and `space` must outlive
  // the index.
  CellIndex(const PointSource& points, const MetricSpace& space);

  static size_t estimate_bytes(size_t point_count, const MetricSpace& space);
  // In CPU cycles.
  static size_t estimate_distance_cost(const MetricSpace& space);

  const MetricSpace& get_space() const { return space_; }
  const QuerySet& get_points() const { return points_; }
  const GroupedIndices& get_cells() const { return cells_; }
  size_t get_cell_count() const { return cells_.group_count(); }
  std::span<const uint32_t> get_members(size_t cell) const { return cells_.get_members(cell); }
  // Indexed by point: its index in the concatenation of the cells.
  std::span<const uint32_t> get_positions() const { return positions_; }
  size_t get_first_position(size_t cell) const { return cells_.get_range(cell).begin; }
  size_t find_cell(uint32_t point) const;
  // The expected size of a cell that a query probes.
  double compute_probed_cell_size() const;
  // The limits that keep the cost of a query logarithmic in the number of points.
  double get_max_distance_count() const;
  size_t get_max_probe_count() const;

  QuerySet make_queries(const PointSource& points) const { return {points, embedding_.embed_points(points)}; }
  double to_reduced_distance(DistanceCode code) const;
  // No code above the result converts to at most `reduced_distance`.
  DistanceCode to_code_bound(double reduced_distance) const;
  // False if `code` is so small that it is mostly rounding error.
  bool is_code_accurate(const QuerySet& queries, size_t query, DistanceCode code) const;

  // Visits the codes from each of `selected` to the members of `cell`.
  void scan_cell(const QuerySet& queries, QueryList selected, size_t cell, const CodeVisitor& visit) const;
  // Calls `select` for each of `selected`, and then `scan` for each cell with the queries that probe it.
  void probe_cells(const QuerySet& queries, QueryList selected, const CellSelector& select,
                   const CellScanner& scan) const;
  // Calls probe_cells in parallel for batches of nearby queries, which cover `queries`.
  void probe_in_batches(const QuerySet& queries, const CellSelector& select, const CellScanner& scan) const;

  // Inserts the members of `cell` into the lists of `selected`.
  void insert_members(const QuerySet& queries, QueryList selected, size_t cell, CandidateLists& lists) const;
  // The `length` nearest points in the nearest `probe_count` cells. Each list is independent of the other
  // queries.
  CandidateLists find_candidates(const QuerySet& queries, size_t length, size_t probe_count) const;
  // Calls visit(query, points) for a superset of the points within reduced_radii[query], which `visit` may
  // reduce. A negative radius skips its query. Requires EuclideanEmbedding::preserves_distances().
  void find_points_within(const QuerySet& queries, std::span<const double> reduced_radii,
                          const std::function<void(uint32_t, std::span<const uint32_t>)>& visit) const;

 private:
  void compute_cell_radii(const QuantizedVectors& centroids);

  const MetricSpace& space_;
  EuclideanEmbedding embedding_;
  bool is_euclidean_;
  QuerySet points_;
  GroupedIndices cells_;
  Buffer<uint32_t> positions_;
  VectorPanels centroids_;
  // If is_euclidean_, an upper bound on the embedded distance from each centroid to its members.
  Buffer<double> cell_radii_;
  // The first column of each cell, a multiple of kPanelSize.
  Buffer<size_t> column_offsets_;
  // The members in cell order: `panels_` if is_euclidean_, otherwise a column-major block for each panel.
  VectorPanels panels_;
  Buffer<double> columns_;
};

// Appends the indices of the about `count` smallest `codes` that exceed `lower_bound`, which count too.
// Returns the threshold. At most 2 * `count` ties are appended.
DistanceCode select_nearest_cells(std::span<const DistanceCode> codes, size_t count, DistanceCode lower_bound,
                                  Buffer<uint32_t>& cells);

}  // namespace pgc::ivf
