#include "methods/density/grid_dbscan.h"

#include "methods/density/cell_grid.h"
#include "methods/method.h"
#include "neighbors/core_distances.h"
#include "runtime/disjoint_sets.h"

namespace pgc::density {
namespace {

bool can_use_grid(InputView points) {
  constexpr size_t kMinPointCount = 4096;
  return points.size() >= kMinPointCount && !points.is_precomputed() && !points.is_compact() &&
         points.dims() == 2 && points.space.categories.empty() &&
         points.space.get_kernel_norm() == Norm::euclidean;
}

// The core points of a cell are all neighbors, so the components are sets of cells.
class GridDbscan {
 public:
  GridDbscan(const CellGrid& grid, const MetricSpace& space, double reduced_radius)
      : grid_(grid),
        space_(space),
        reduced_radius_(reduced_radius),
        is_core_(grid.size()),
        core_counts_(grid.get_cell_count()),
        sets_(grid.get_cell_count()) {}

  DbscanResult compute_result(double min_points) && {
    ProgressPhase phase("finding density-connected components");
    for_each_cell([&](size_t cell, InterruptPoller& poller) {
      find_cores(cell, get_weight_threshold(min_points), poller);
    });
    phase.set_progress(0.5);
    // Adjacent cells are usually linked by the first pair of points, after which most of the distant cells
    // are already in the same set.
    for (const int reach : {1, CellGrid::kReach})
      for_each_cell([&](size_t cell, InterruptPoller& poller) { link_cell(cell, reach, poller); });
    phase.set_progress(0.8);
    label_cores();
    for_each_cell([&](size_t cell, InterruptPoller& poller) { label_non_cores(cell, poller); });
    return std::move(result_);
  }

 private:
  // The grid indices of all possible neighbors of a cell's points, one range per row, nearest row first.
  struct Candidates {
    std::array<IndexRange, 2 * CellGrid::kReach + 1> rows;
    size_t count = 0;
  };

  template <class Body>
  void for_each_cell(const Body& body) const {
    const ChunkPartition chunks(grid_.get_cell_count(), 256 * grid_.size() / grid_.get_cell_count());
    run_parallel_tasks(chunks.size(), [&](size_t chunk_index) {
      InterruptPoller poller;
      for_each_index(chunks[chunk_index], 256, [&](size_t cell) { body(cell, poller); });
    });
  }

  Candidates find_candidates(size_t cell) const {
    constexpr std::array kRowOffsets{0, -1, 1, -2, 2};
    Candidates candidates;
    for (size_t row = 0; row < kRowOffsets.size(); ++row) {
      candidates.rows[row] = grid_.get_points(grid_.find_cells(cell, kRowOffsets[row]));
      candidates.count += candidates.rows[row].size();
    }
    return candidates;
  }

  void find_cores(size_t cell, double min_weight, InterruptPoller& poller) {
    const IndexRange members = grid_.get_points(cell);
    if (grid_.sum_cell_weights(cell) >= min_weight) {
      for_each_index(members, 1, [&](size_t i) { is_core_[i] = true; });
      core_counts_[cell] = members.size();
      return;
    }
    const Candidates candidates = find_candidates(cell);
    uint32_t core_count = 0;
    for (size_t i = members.begin; i < members.end; ++i) {
      is_core_[i] = grid_.has_neighbor_weight(i, candidates.rows, min_weight);
      core_count += is_core_[i] ? 1 : 0;
      poller.add_cost(2 * candidates.count);
    }
    core_counts_[cell] = core_count;
  }

  // Unites `cell` with the preceding cells within `reach` that have a core point near one of its own.
  void link_cell(size_t cell, int reach, InterruptPoller& poller) {
    if (core_counts_[cell] == 0) return;
    uint32_t root = sets_.find(cell);
    for (int row_offset = 0; row_offset >= -reach; --row_offset) {
      const IndexRange cells = grid_.find_cells(cell, row_offset, reach);
      for (size_t other = cells.begin; other < std::min(cells.end, cell); ++other) {
        if (core_counts_[other] == 0 || sets_.find(other) == root ||
            !has_core_pair(grid_.get_points(cell), grid_.get_points(other), reach == CellGrid::kReach,
                           poller))
          continue;
        sets_.unite(root, other);
        root = sets_.find(root);
      }
    }
  }

  // Whether a core point of `a` and one of `b` are neighbors. May miss such a pair unless `is_exhaustive`.
  bool has_core_pair(IndexRange a, IndexRange b, bool is_exhaustive, InterruptPoller& poller) const {
    // Beyond this many queries, a k-d tree of `b` is faster than its scans, which are quadratic in total.
    constexpr size_t kMaxScanCount = 64;
    if (a.size() > b.size()) std::swap(a, b);
    for (size_t i = a.begin; i < std::min(a.end, a.begin + kMaxScanCount); ++i) {
      if (!is_core_[i]) continue;
      for (size_t j = b.begin; j < b.end; ++j) {
        if (is_core_[j] && grid_.compute_reduced_distance(i, j) <= reduced_radius_) return true;
      }
      poller.add_cost(4 * b.size());
    }
    return is_exhaustive && a.size() > kMaxScanCount &&
           search_core_pair({a.begin + kMaxScanCount, a.end}, b, poller);
  }

  bool search_core_pair(IndexRange a, IndexRange b, InterruptPoller& poller) const {
    Matrix cores(0, 2);
    for_each_index(b, 16, [&](size_t j) {
      if (is_core_[j]) cores.add_row(grid_.get_coords(j).data());
    });
    const KdTree tree(cores, space_);
    poller.add_cost(512 * b.size());
    for (size_t i = a.begin; i < a.end; ++i) {
      if (is_core_[i] && tree.find_nearest(grid_.get_coords(i).data(), reduced_radius_)) return true;
      poller.add_cost(2048);
    }
    return false;
  }

  // Stores the result of a core point for every point; label_non_cores overwrites the others.
  void label_cores() {
    cell_labels_.resize(grid_.get_cell_count());
    for_each_index({0, cell_labels_.size()}, 16, [&](size_t cell) {
      const size_t root = sets_.find(cell);
      cell_labels_[cell] = core_counts_[cell] == 0 ? kNoise
                           : root == cell          ? static_cast<int32_t>(result_.cluster_count++)
                                                   : cell_labels_[root];
    });
    result_.labels.resize(grid_.size());
    result_.is_core.resize(grid_.size());
    result_.distances.resize(grid_.size());
    parallel_for(grid_.size(), 16, [&](size_t point) {
      result_.labels[point] = cell_labels_[grid_.get_cell_index(point)];
      result_.is_core[point] = true;
      result_.distances[point] = 0;
    });
  }

  void label_non_cores(size_t cell, InterruptPoller& poller) {
    const IndexRange members = grid_.get_points(cell);
    if (core_counts_[cell] == members.size()) return;
    const Candidates candidates = find_candidates(cell);
    for (size_t i = members.begin; i < members.end; ++i) {
      if (is_core_[i]) continue;
      constexpr uint32_t kNoCore = UINT32_MAX;
      // The reduced distance and the point index of the nearest core point.
      std::pair<double, uint32_t> nearest(reduced_radius_, kNoCore);
      for (const IndexRange row : candidates.rows) {
        for (size_t j = row.begin; j < row.end; ++j) {
          const double reduced_distance = grid_.compute_reduced_distance(i, j);
          if (reduced_distance <= nearest.first && is_core_[j])
            nearest = std::min(nearest, {reduced_distance, grid_.get_point_index(j)});
        }
      }
      const size_t point = grid_.get_point_index(i);
      const bool is_noise = nearest.second == kNoCore;
      result_.labels[point] = is_noise ? kNoise : cell_labels_[grid_.get_cell_index(nearest.second)];
      result_.is_core[point] = false;
      result_.distances[point] =
          is_noise ? std::numeric_limits<double>::quiet_NaN() : space_.to_distance(nearest.first);
      poller.add_cost(4 * candidates.count);
    }
  }

  const CellGrid& grid_;
  const MetricSpace& space_;
  double reduced_radius_;
  // By grid index.
  Buffer<bool> is_core_;
  // These three are by cell.
  Buffer<uint32_t> core_counts_;
  DisjointSets sets_;
  Buffer<int32_t> cell_labels_;
  DbscanResult result_;
};

}  // namespace

std::optional<DbscanResult> try_grid_dbscan(InputView points, double reduced_radius, double min_points) {
  if (!can_use_grid(points)) return std::nullopt;
  const std::optional<CellGrid> grid = CellGrid::try_create(points.get_dense(), reduced_radius);
  if (!grid) return std::nullopt;
  return GridDbscan(*grid, points.space, reduced_radius).compute_result(min_points);
}

size_t estimate_grid_dbscan_bytes(InputView points) {
  // With weights, and one point per cell.
  constexpr size_t kBytesPerPoint = 74;
  return can_use_grid(points) ? points.size() * kBytesPerPoint : 0;
}

}  // namespace pgc::density
