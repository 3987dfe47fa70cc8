#include "neighbors/graph/graph_spanning_tree.h"

#include <cmath>

#include "neighbors/boruvka.h"
#include "neighbors/graph/graph_core_distances.h"
#include "runtime/error.h"

namespace pgc::ivf {
namespace {

// The edges of a graph by target. GroupedIndices would stall on a cache miss for each edge.
class IncomingEdges {
 public:
  explicit IncomingEdges(const NeighborGraph& graph)
      : offsets_(graph.size() + 1, 0), edges_(graph.neighbors.size()) {
    const auto get_offset = [&](size_t edge) -> uint32_t& {
      return offsets_[graph.neighbors[std::min(edge, edges_.size() - 1)]];
    };
    constexpr size_t kPrefetchDistance = 16;
    for_each_index({0, edges_.size()}, 16, [&](size_t edge) {
      __builtin_prefetch(&get_offset(edge + kPrefetchDistance));
      ++get_offset(edge);
    });
    for_each_index({0, graph.size()}, 2, [&](size_t point) { offsets_[point + 1] += offsets_[point]; });
    for_each_index({0, edges_.size()}, 32, [&](size_t edge) {
      __builtin_prefetch(&get_offset(edge + 2 * kPrefetchDistance));
      __builtin_prefetch(edges_.data() + get_offset(edge + kPrefetchDistance));
      edges_[--get_offset(edge)] = edge;
    });
  }

  std::span<const uint32_t> get_edges(size_t point) const {
    return {edges_.data() + offsets_[point], offsets_[point + 1] - offsets_[point]};
  }

 private:
  Buffer<uint32_t> offsets_;
  Buffer<uint32_t> edges_;
};

// Finds the candidate edges of each round.
class GraphBoruvkaSearch {
 public:
  GraphBoruvkaSearch(const CellIndex& index, const NeighborGraph& graph, Boruvka& state)
      : index_(index),
        graph_(graph),
        state_(state),
        components_(state.get_components()),
        incoming_edges_(graph),
        is_exhausted_(graph.size(), false),
        searched_weights_(graph.size(), 0.0),
        cell_components_(index.get_cell_count()) {}

  void find_candidate_edges() {
    parallel_for(graph_.size(), 32 * graph_.get_neighbors(0).size(),
                 [&](size_t point) { update_from_graph(point); });
    Buffer<Search> searches = select_searches();
    if (!searches.empty()) find_cell_components();
    // The search from a sample of a component continues from the points that it finds, and then again from
    // the component, which converges on the closest pair.
    constexpr size_t kStepCount = 3;
    for (size_t step = 0; step < kStepCount && !searches.empty(); ++step) searches = run_searches(searches);
  }

 private:
  static constexpr uint32_t kMultipleComponents = UINT32_MAX;
  static constexpr size_t kProbeCount = 12;

  // For the nearest point on the other side of the boundary of `component`.
  struct Search {
    uint32_t point;
    uint32_t component;
    // False if all points of the component search.
    bool is_sampled;
  };

  void update_from_graph(size_t point) {
    if (!state_.revalidate_candidate(point) && !is_exhausted_[point]) {
      const auto consider_edge = [&](uint32_t other, size_t edge) {
        if (components_[other] != components_[point])
          state_.consider_edge(point, other, graph_.reduced_distances[edge]);
      };
      const IndexRange edges = graph_.get_edge_range(point);
      for (size_t edge = edges.begin;
           edge < edges.end && graph_.reduced_distances[edge] <= state_.get_candidate(point).weight; ++edge)
        consider_edge(graph_.neighbors[edge], edge);
      // An incoming edge that is shorter than the last one here is among these too. All rows have one length.
      if (state_.get_candidate(point).weight >= graph_.reduced_distances[edges.end - 1]) {
        for (const uint32_t edge : incoming_edges_.get_edges(point))
          consider_edge(edge / static_cast<uint32_t>(edges.size()), edge);
      }
      is_exhausted_[point] = std::isinf(state_.get_candidate(point).weight);
    }
    state_.update_component_bound(point);
  }

  // Whether an edge of `point` that is not in the graph could be the shortest that leaves its component.
  bool requires_search(size_t point) {
    const double lower_bound =
        std::max({state_.get_core_distance(point), graph_.get_reduced_distances(point).back(),
                  searched_weights_[point]});
    return lower_bound < state_.get_component_bound(point) && !state_.is_skipped(point);
  }

  // The points are in random order, so the first ones of a component are a sample.
  Buffer<Search> select_searches() {
    constexpr size_t kMinSearchesPerComponent = 8;
    const size_t max_count = std::max<size_t>(512, graph_.size() / 32);
    Buffer<uint32_t> points;
    Buffer<uint32_t> counts(state_.get_component_count(), 0);
    for_each_index({0, graph_.size()}, 32, [&](size_t point) {
      if (!requires_search(point)) return;
      points.push_back(point);
      ++counts[components_[point]];
    });
    Buffer<uint32_t> ranks(counts.size(), 0);
    Buffer<Search> searches;
    for_each_index({0, points.size()}, 32, [&](size_t i) {
      const uint32_t component = components_[points[i]];
      const size_t quota = std::max(kMinSearchesPerComponent, counts[component] * max_count / points.size());
      if (ranks[component]++ < quota) searches.push_back({points[i], component, quota < counts[component]});
    });
    return searches;
  }

  void find_cell_components() {
    for_each_index({0, index_.get_cell_count()}, 16 * graph_.size() / index_.get_cell_count(),
                   [&](size_t cell) {
                     const std::span<const uint32_t> members = index_.get_members(cell);
                     const uint32_t first = components_[members[0]];
                     bool is_mixed = false;
                     for (const uint32_t point : members) is_mixed |= components_[point] != first;
                     cell_components_[cell] = is_mixed ? kMultipleComponents : first;
                   });
  }

  bool is_across_boundary(const Search& search, uint32_t component) const {
    return (component == search.component) != (components_[search.point] == search.component);
  }

  // Indexed by search.
  Buffer<Boruvka::CandidateEdge> find_crossing_edges(const Buffer<Search>& searches) const {
    Buffer<uint32_t> points(searches.size());
    parallel_for(points.size(), 2, [&](size_t q) { points[q] = searches[q].point; });
    const QuerySet queries =
        index_.make_queries(PointSource::from_subset(index_.get_points().points, points));
    Buffer<Boruvka::CandidateEdge> edges(searches.size(), {});
    Buffer<DistanceCode> thresholds(searches.size(), kMaxCode);
    const auto select_cells = [&](uint32_t q, std::span<DistanceCode> codes, Buffer<uint32_t>& cells) {
      for (size_t cell = 0; cell < cell_components_.size(); ++cell) {
        const uint32_t component = cell_components_[cell];
        if (component != kMultipleComponents && !is_across_boundary(searches[q], component))
          codes[cell] = kPaddingCode;
      }
      select_nearest_cells(codes, kProbeCount, -1, cells);
    };
    const auto scan_cell = [&](size_t cell, QueryList selected) {
      const std::span<const uint32_t> members = index_.get_members(cell);
      Buffer<uint32_t> matches(members.size());
      index_.scan_cell(queries, selected, cell, [&](uint32_t q, std::span<DistanceCode> codes) {
        for (const uint32_t i :
             std::span(matches.data(), find_codes_up_to(codes, thresholds[q], nullptr, matches.data()))) {
          if (codes[i] > thresholds[q] || !is_across_boundary(searches[q], components_[members[i]])) continue;
          const Boruvka::CandidateEdge edge =
              state_.make_edge(points[q], members[i], index_.to_reduced_distance(codes[i]));
          if (std::tie(edge.weight, edge.reduced_distance, edge.target) >=
              std::tie(edges[q].weight, edges[q].reduced_distance, edges[q].target))
            continue;
          edges[q] = edge;
          thresholds[q] = index_.to_code_bound(edge.weight);
        }
      });
    };
    index_.probe_in_batches(queries, select_cells, scan_cell);
    parallel_for_blocks(edges.size(), 64 + 4 * index_.get_space().dims(), [&](IndexRange block) {
      Matrix buffer(2, index_.get_space().dims());
      for (size_t q = block.begin; q < block.end; ++q) {
        if (std::isfinite(edges[q].weight))
          edges[q].reduced_distance = index_.get_points().points.compute_reduced_distance(
              index_.get_space(), points[q], edges[q].target, buffer);
      }
    });
    return edges;
  }

  // Returns the searches in the opposite direction.
  Buffer<Search> run_searches(const Buffer<Search>& searches) {
    const Buffer<Boruvka::CandidateEdge> edges = find_crossing_edges(searches);
    Buffer<uint64_t> keys;
    for_each_index({0, searches.size()}, 256, [&](size_t q) {
      const Search& search = searches[q];
      if (std::isinf(edges[q].weight)) return;
      for (const auto& [a, b] :
           {std::pair(search.point, edges[q].target), std::pair(edges[q].target, search.point)}) {
        state_.consider_edge(a, b, edges[q].reduced_distance);
        state_.update_component_bound(a);
      }
      if (components_[search.point] == search.component)
        searched_weights_[search.point] = state_.get_candidate(search.point).weight;
      if (search.is_sampled) keys.push_back(pack_sort_key(search.component, edges[q].target));
    });
    sort_keys(keys);
    Buffer<Search> next;
    for_each_index({0, keys.size()}, 4, [&](size_t i) {
      if (i == 0 || keys[i] != keys[i - 1])
        next.push_back({get_sort_index(keys[i]), get_sort_value(keys[i]), true});
    });
    return next;
  }

  const CellIndex& index_;
  const NeighborGraph& graph_;
  Boruvka& state_;
  const Buffer<uint32_t>& components_;
  IncomingEdges incoming_edges_;
  // Indexed by point: whether all its edges in the graph are within its component.
  Buffer<bool> is_exhausted_;
  // Indexed by point: the weight of its shortest outgoing edge when it last searched.
  Buffer<double> searched_weights_;
  // The component of all members of each cell.
  Buffer<uint32_t> cell_components_;
};

}  // namespace

SpanningTree build_graph_spanning_tree(InputView points, const CellIndex& index, const NeighborGraph& graph,
                                       double min_weight) {
  if (graph.neighbors.size() > UINT32_MAX) {
    throw Error(ErrorCode::out_of_range,
                concat("too many distinct rows for the approximate neighbor search: ", points.size()),
                "Fit a sample of the rows, and label the others with cluster.predict.");
  }
  SpanningTree tree{.edges = {}, .core_distances = {}, .is_approximate = true};
  if (min_weight > 0) tree.core_distances = compute_graph_core_distances(points, graph, min_weight);
  ProgressPhase phase("building the minimum spanning tree");
  Boruvka state(make_index_range(points.size()), tree.core_distances);
  GraphBoruvkaSearch search(index, graph, state);
  do {
    search.find_candidate_edges();
    phase.set_progress(state.estimate_progress());
  } while (state.merge_components());
  const std::span<Boruvka::TreeEdge> edges = state.get_tree_edges();
  parallel_for_blocks(edges.size(), 64 + 4 * points.dims(), [&](IndexRange block) {
    Matrix buffer(2, points.dims());
    for (auto& [edge, source] : edges.subspan(block.begin, block.size()))
      edge = state.make_edge(
          source, edge.target,
          index.get_points().points.compute_reduced_distance(points.space, source, edge.target, buffer));
  });
  tree.edges = state.get_sorted_edges();
  return tree;
}

}  // namespace pgc::ivf
