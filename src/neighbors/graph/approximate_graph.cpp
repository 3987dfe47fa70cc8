#include "neighbors/graph/approximate_graph.h"

#include "neighbors/graph/exact_graph.h"
#include "neighbors/graph/fast_scan_search.h"
#include "neighbors/graph/recall_sample.h"
#include "runtime/parallel.h"

namespace pgc::ivf {
namespace {

// Each point probes further cells in each round, until the recall of a sample is sufficient. A distance
// updates the lists of both points.
class GraphSearch {
 public:
  GraphSearch(const CellIndex& index, size_t neighbor_count)
      : index_(index),
        points_(index.get_points()),
        lists_(points_.size(), neighbor_count, index.get_positions()),
        probed_codes_(points_.size(), -1) {}

  CandidateLists find_candidates(const RecallSample& sample, size_t initial_probe_count,
                                 ProgressPhase& phase) && {
    run_parallel_tasks(index_.get_cell_count(), [&](size_t cell) {
      index_.insert_members(points_, index_.get_members(cell), cell, lists_);
    });
    double round_count = 0;
    sample.increase_probes(initial_probe_count, [&](size_t probe_count) -> const CandidateLists& {
      run_parallel_tasks(index_.get_cell_count(), [&](size_t cell) { probe_from_cell(cell, probe_count); });
      ++round_count;
      phase.set_progress(round_count / (round_count + 2));
      return lists_;
    });
    return std::move(lists_);
  }

 private:
  void probe_from_cell(size_t own_cell, size_t probe_count) {
    const auto select = [&](uint32_t point, std::span<DistanceCode> codes, Buffer<uint32_t>& cells) {
      codes[own_cell] = kPaddingCode;
      probed_codes_[point] = select_nearest_cells(codes, probe_count, probed_codes_[point], cells);
    };
    index_.probe_cells(points_, index_.get_members(own_cell), select,
                       [&](size_t cell, QueryList selected) { insert_pairs(selected, cell); });
  }

  void insert_pairs(QueryList selected, size_t cell) {
    const std::span<const uint32_t> members = index_.get_members(cell);
    const size_t first = index_.get_first_position(cell);
    // Other threads only lower the thresholds, so this copy rejects no candidate that they would accept.
    Buffer<DistanceCode> thresholds(round_up_to_panels(members.size()), 0);
    for (size_t i = 0; i < members.size(); ++i) thresholds[i] = lists_.get_threshold_at(first + i);
    Buffer<uint32_t> matches(members.size());
    index_.scan_cell(points_, selected, cell, [&](uint32_t point, std::span<DistanceCode> codes) {
      const size_t position = lists_.get_position(point);
      const std::span found(matches.data(), find_codes_up_to(codes, lists_.get_threshold_at(position),
                                                             thresholds.data(), matches.data()));
      for (const uint32_t i : found) {
        lists_.prefetch_at(first + i);
        lists_.insert_at(position, members[i], codes[i]);
      }
      for (const uint32_t i : found) {
        if (codes[i] > thresholds[i]) continue;
        lists_.insert_at(first + i, point, codes[i]);
        thresholds[i] = lists_.get_threshold_at(first + i);
      }
    });
  }

  const CellIndex& index_;
  const QuerySet& points_;
  CandidateLists lists_;
  // Each point has probed the cells whose centroids are within this code.
  Buffer<DistanceCode> probed_codes_;
};

CandidateLists find_graph_candidates(const CellIndex& index, size_t neighbor_count) {
  ProgressPhase phase("finding nearest neighbors");
  const RecallSample sample(index, neighbor_count);
  const size_t probe_count = sample.predict_graph_probe_count();
  if (auto lists = find_candidates_by_fast_scan(index, neighbor_count, probe_count)) return std::move(*lists);
  return GraphSearch(index, neighbor_count).find_candidates(sample, probe_count, phase);
}

}  // namespace

NeighborGraph build_approximate_graph(InputView points, const CellIndex& index, size_t neighbor_count) {
  const CandidateLists lists = find_graph_candidates(index, neighbor_count);
  NeighborGraph graph = NeighborGraph::allocate_rows(points.size(), neighbor_count);
  graph.is_approximate = true;
  // A list that is not full, or that is all rounding error, as in a tight cluster far from the origin.
  Buffer<bool> is_unresolved(points.size());
  parallel_for_blocks(points.size(), neighbor_count * (16 + points.dims()), [&](IndexRange block) {
    Matrix buffer(2, points.dims());
    for (size_t point = block.begin; point < block.end; ++point) {
      const auto is_accurate = [&](DistanceCode code) {
        return index.is_code_accurate(index.get_points(), point, code);
      };
      is_unresolved[point] =
          lists.get_threshold(point) == kMaxCode || !is_accurate(lists.get_threshold(point));
      const NeighborRow row = graph.get_row(point);
      row.clear();
      for (size_t rank = 0; rank < neighbor_count && !is_unresolved[point]; ++rank) {
        const auto [neighbor, code] = lists.get_candidate(point, rank);
        const double reduced_distance =
            is_accurate(code)
                ? index.to_reduced_distance(code)
                : index.get_points().points.compute_reduced_distance(points.space, point, neighbor, buffer);
        NeighborRow{row.neighbors.first(rank + 1), row.reduced_distances.first(rank + 1)}.insert(
            neighbor, reduced_distance);
      }
    }
  });
  if (std::ranges::contains(is_unresolved, true)) find_exact_neighbors(points, is_unresolved, graph);
  return graph;
}

size_t estimate_approximate_graph_bytes(size_t point_count, const MetricSpace& space, size_t neighbor_count) {
  return CellIndex::estimate_bytes(point_count, space) +
         CandidateLists::estimate_bytes(point_count, neighbor_count) +
         std::max(estimate_fast_scan_bytes(point_count, space),
                  NeighborGraph::estimate_bytes(point_count, neighbor_count));
}

}  // namespace pgc::ivf
