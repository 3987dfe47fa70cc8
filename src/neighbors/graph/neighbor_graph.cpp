#include "neighbors/graph/neighbor_graph.h"

#include "neighbors/bits/bit_graph.h"
#include "neighbors/graph/approximate_graph.h"
#include "neighbors/graph/exact_graph.h"
#include "neighbors/kd_tree/kd_tree.h"

namespace pgc {
namespace {

size_t clamp_neighbor_count(InputView points, size_t neighbor_count) {
  return std::min(neighbor_count, std::max<size_t>(points.size(), 1) - 1);
}

}  // namespace

NeighborGraph NeighborGraph::allocate_rows(size_t point_count, size_t neighbor_count) {
  NeighborGraph graph{Buffer<size_t>(point_count + 1), Buffer<uint32_t>(point_count * neighbor_count),
                      Buffer<double>(point_count * neighbor_count)};
  parallel_for(point_count + 1, 4, [&](size_t point) { graph.offsets[point] = point * neighbor_count; });
  return graph;
}

bool is_search_approximate(size_t point_count, const MetricSpace& space, NeighborSearch search) {
  // Up to this dimension a k-d tree prunes most points.
  constexpr size_t kMaxTreeDims = 10;
  // A scan of all pairs with this many coordinate differences takes a fraction of a second. In up to 15
  // dimensions the tree still prunes most of them.
  const double max_exact_cost = space.dims() <= 15 ? 1e11 : 1e10;
  if (search != NeighborSearch::automatic) return search == NeighborSearch::approximate && point_count > 1;
  const auto count = static_cast<double>(point_count);
  return space.dims() > kMaxTreeDims && count * count * static_cast<double>(space.dims()) > max_exact_cost;
}

NeighborGraph build_neighbor_graph(InputView points, size_t neighbor_count, NeighborSearch search) {
  if (points.is_precomputed()) return build_precomputed_graph(points.get_precomputed(), neighbor_count);
  neighbor_count = clamp_neighbor_count(points, neighbor_count);
  if (std::optional<NeighborGraph> graph = try_build_bit_graph(points, neighbor_count, search))
    return std::move(*graph);
  if (neighbor_count > 0 && is_search_approximate(points.size(), points.space, search)) {
    const ivf::CellIndex index(ivf::PointSource::from_input(points), points.space);
    return ivf::build_approximate_graph(points, index, neighbor_count);
  }
  NeighborGraph graph = NeighborGraph::allocate_rows(points.size(), neighbor_count);
  if (neighbor_count > 0) find_exact_neighbors(points, {}, graph);
  return graph;
}

size_t estimate_neighbor_graph_bytes(InputView points, size_t neighbor_count, NeighborSearch search) {
  neighbor_count = clamp_neighbor_count(points, neighbor_count);
  if (points.is_precomputed()) {
    const size_t entry_count = points.get_precomputed().distance_matrix->neighbors.size();
    return NeighborGraph::estimate_bytes(points.size(),
                                         std::min(neighbor_count, entry_count / (points.size() + 1) + 1));
  }
  if (is_search_approximate(points.size(), points.space, search))
    return ivf::estimate_approximate_graph_bytes(points.size(), points.space, neighbor_count);
  return NeighborGraph::estimate_bytes(points.size(), neighbor_count) +
         KdTree::estimate_bytes(points.size(), points.space);
}

}  // namespace pgc
