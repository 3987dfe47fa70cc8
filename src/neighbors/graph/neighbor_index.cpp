#include "neighbors/graph/neighbor_index.h"

#include <cmath>

#include "distance/column_block.h"
#include "neighbors/graph/recall_sample.h"
#include "neighbors/kd_tree/kd_tree.h"
#include "runtime/random.h"

namespace pgc {

class NeighborIndex::CellSearch {
 public:
  CellSearch(const Matrix& coords, const MetricSpace& space, bool is_approximate)
      : coords_(coords),
        is_approximate_(is_approximate),
        cells_(ivf::PointSource::from_matrix(coords), space),
        probe_count_(is_approximate ? ivf::RecallSample(
                                          cells_, std::min(kCalibratedNeighborCount, coords.row_count() - 1))
                                          .select_probe_count()
                                    : 2),
        hashes_(coords.row_count()) {
    parallel_for(hashes_.size(), 4 * space.dims(),
                 [&](size_t i) { hashes_[i] = pack_sort_key(hash_point(coords[i]), i); });
    sort_keys(hashes_);
  }

  std::optional<uint32_t> find_equal_point(const double* point) const {
    InterruptPoller poller;
    for (const uint64_t key : std::ranges::equal_range(hashes_, hash_point(point), {}, get_sort_value)) {
      if (std::ranges::equal(coords_.get_row(get_sort_index(key)), std::span(point, coords_.column_count()),
                             {}, get_canonical_bits, get_canonical_bits))
        return get_sort_index(key);
      poller.add_cost(coords_.column_count());
    }
    return std::nullopt;
  }

  NeighborGraph find_neighbors(std::span<const double* const> points, size_t neighbor_count) const {
    neighbor_count = std::min(neighbor_count, coords_.row_count());
    NeighborGraph graph = NeighborGraph::allocate_rows(points.size(), neighbor_count);
    graph.is_approximate = is_approximate_;
    if (neighbor_count == 0 || points.empty()) return graph;
    const ivf::QuerySet queries = cells_.make_queries(ivf::PointSource::from_pointers(points));
    // The additional candidates absorb the rounding errors of the codes.
    const size_t length = std::min(coords_.row_count(), MetricSpace::get_padded_count(neighbor_count + 1));
    const ivf::CandidateLists lists = cells_.find_candidates(queries, length, probe_count_);
    // The queries that search again, for all points within the distance of their last candidate.
    Buffer<double> radii(points.size(), -1.0);
    parallel_for(points.size(), 4 * length * coords_.column_count(), [&](size_t q) {
      Buffer<uint32_t> candidates;
      for (size_t rank = 0; rank < length; ++rank) candidates.push_back(lists.get_candidate(q, rank).point);
      if (const auto equal = find_equal_point(points[q]); equal && !std::ranges::contains(candidates, *equal))
        candidates.push_back(*equal);
      const NeighborRow row = graph.get_row(q);
      row.clear();
      insert_candidates(points[q], candidates, row);
      if (is_approximate_ && cells_.is_code_accurate(queries, q, lists.get_threshold(q))) return;
      radii[q] = row.reduced_distances.back();
      row.clear();
    });
    if (std::ranges::max(radii) < 0) return graph;
    cells_.find_points_within(queries, radii, [&](uint32_t q, std::span<const uint32_t> candidates) {
      insert_candidates(points[q], candidates, graph.get_row(q));
      radii[q] = std::min(radii[q], graph.get_reduced_distances(q).back());
    });
    return graph;
  }

 private:
  static constexpr size_t kCalibratedNeighborCount = 15;

  // Equal for 0 and -0, and for all NaNs.
  static uint64_t get_canonical_bits(double value) {
    return std::isnan(value) ? UINT64_MAX : std::bit_cast<uint64_t>(value + 0.0);
  }

  uint32_t hash_point(const double* point) const {
    uint64_t sum = 0;
    for (size_t j = 0; j < coords_.column_count(); ++j) sum += hash_term(get_canonical_bits(point[j]), j);
    return mix64(sum) >> 32;
  }

  void insert_candidates(const double* point, std::span<const uint32_t> candidates,
                         const NeighborRow& row) const {
    constexpr size_t kBlockSize = MetricSpace::get_padded_count(1);
    const size_t dims = coords_.column_count();
    Buffer<double> columns(kBlockSize * dims);
    for_each_index({0, (candidates.size() + kBlockSize - 1) / kBlockSize}, 4 * kBlockSize * dims,
                   [&](size_t index) {
                     const auto block = candidates.subspan(
                         index * kBlockSize, std::min(kBlockSize, candidates.size() - index * kBlockSize));
                     transpose_points([&](size_t i) { return coords_[block[std::min(i, block.size() - 1)]]; },
                                      kBlockSize, dims, columns.data(), kBlockSize);
                     std::array<double, kBlockSize> reduced_distances;
                     cells_.get_space().compute_reduced_distances(point, columns.data(), kBlockSize,
                                                                  kBlockSize, reduced_distances.data());
                     for (size_t i = 0; i < block.size(); ++i) row.insert(block[i], reduced_distances[i]);
                   });
  }

  const Matrix& coords_;
  bool is_approximate_;
  ivf::CellIndex cells_;
  size_t probe_count_;
  // Sorted keys of each point's hash and index.
  Buffer<uint64_t> hashes_;
};

NeighborIndex::NeighborIndex(const Matrix& coords, const MetricSpace& space, NeighborSearch search) {
  if (uses_cells(coords.row_count(), space, search)) {
    cell_search_ =
        std::make_unique<CellSearch>(coords, space, is_search_approximate(coords.row_count(), space, search));
  } else {
    tree_ = std::make_unique<KdTree>(coords, space);
  }
}

NeighborIndex::~NeighborIndex() = default;

NeighborGraph NeighborIndex::find_neighbors(std::span<const double* const> queries,
                                            size_t neighbor_count) const {
  if (cell_search_) return cell_search_->find_neighbors(queries, neighbor_count);
  neighbor_count = std::min(neighbor_count, tree_->size());
  NeighborGraph graph = NeighborGraph::allocate_rows(queries.size(), neighbor_count);
  parallel_for(neighbor_count > 0 ? queries.size() : 0,
               KdTree::estimate_query_cost(tree_->size(), tree_->get_space()),
               [&](size_t q) { tree_->find_neighbors(queries[q], graph.get_row(q)); });
  return graph;
}

bool NeighborIndex::uses_cells(size_t point_count, const MetricSpace& space, NeighborSearch search) {
  // From this dimension the boxes of a k-d tree prune too little to pay for themselves.
  constexpr size_t kMinExactDims = 48;
  return is_search_approximate(point_count, space, search) ||
         (ivf::EuclideanEmbedding::preserves_distances(space) && space.dims() >= kMinExactDims &&
          is_search_approximate(point_count, space, NeighborSearch::automatic));
}

std::optional<uint32_t> NeighborIndex::find_equal_point(const double* point) const {
  return cell_search_->find_equal_point(point);
}

size_t NeighborIndex::estimate_query_cost(size_t point_count, const MetricSpace& space,
                                          NeighborSearch search) {
  constexpr size_t kTypicalDistanceCount = 8192;
  if (!uses_cells(point_count, space, search)) return KdTree::estimate_query_cost(point_count, space);
  if (is_search_approximate(point_count, space, search))
    point_count = std::min(point_count, kTypicalDistanceCount);
  return point_count * ivf::CellIndex::estimate_distance_cost(space);
}

}  // namespace pgc
