#include "neighbors/spanning_tree.h"

#include <cmath>

#include "neighbors/boruvka.h"
#include "neighbors/core_distances.h"
#include "neighbors/graph/approximate_graph.h"
#include "neighbors/graph/graph_core_distances.h"
#include "neighbors/graph/graph_spanning_tree.h"
#include "neighbors/precomputed_neighbors.h"

namespace pgc {
namespace {

using kd::kLeafSize;
using kd::LaneMask;

// Finds the candidate edges of each round in a k-d tree. They usually come from the neighbor lists or the
// previous round; a point searches the tree only if it can still improve the bound of its component.
class KdBoruvkaSearch {
 public:
  KdBoruvkaSearch(const KdTree& tree, const Buffer<NeighborList>& lists, Boruvka& state)
      : tree_(tree),
        lists_(lists),
        state_(state),
        components_(state.get_components()),
        lower_bounds_(tree.size(), 0.0),
        statuses_(tree.size(), PointStatus{}),
        node_components_(tree.get_node_count()) {}

  void find_candidate_edges(kd::ProgressRange progress) {
    parallel_for(tree_.size(), 48, [&](size_t tree_index) { update_from_neighbor_list(tree_index); });
    update_node_components();
    const auto get_initial_radius = [&](size_t tree_index) {
      const bool is_finished = statuses_[tree_index].is_exact || state_.is_skipped(tree_index);
      return is_finished || lower_bounds_[tree_index] > state_.get_component_bound(tree_index)
                 ? kd::kFinishedRadius
                 : compute_radius(tree_index);
    };
    kd::for_each_batch(tree_, progress, get_initial_radius,
                       [&](kd::QueryBatch& batch) { search_batch(batch); });
  }

 private:
  static constexpr uint32_t kMultipleComponents = UINT32_MAX;

  struct PointStatus {
    bool is_exact = false;  // The candidate is the point's minimum outgoing edge.
    bool is_list_exhausted = false;
  };

  void update_from_neighbor_list(size_t tree_index) {
    PointStatus& status = statuses_[tree_index];
    if (!state_.revalidate_candidate(tree_index)) {
      status.is_exact = false;
      if (status.is_list_exhausted) return;
      const NeighborList& list = lists_[tree_index];
      const Boruvka::CandidateEdge& edge = state_.get_candidate(tree_index);
      for (size_t i = 0; i < NeighborList::kLength && list.reduced_distances[i] <= edge.weight; ++i) {
        if (components_[list.tree_indices[i]] != components_[tree_index])
          state_.consider_edge(tree_index, list.tree_indices[i], list.reduced_distances[i]);
      }
      const std::pair unlisted_bound(
          std::max(state_.get_core_distance(tree_index), list.reduced_distances.back()),
          list.reduced_distances.back());
      status = {std::pair(edge.weight, edge.reduced_distance) < unlisted_bound, std::isinf(edge.weight)};
      lower_bounds_[tree_index] =
          std::max(lower_bounds_[tree_index], std::min(edge.weight, unlisted_bound.first));
    }
    state_.update_component_bound(tree_index);
  }

  // Records the nodes whose points are all in one component, which queries of that component can skip.
  void update_node_components() {
    parallel_for(tree_.get_leaf_count(), kLeafSize, [&](size_t leaf) {
      const uint32_t first = components_[leaf * kLeafSize];
      node_components_[leaf] =
          get_component_lanes(leaf, first) == tree_.get_leaf_lanes(leaf) ? first : kMultipleComponents;
    });
    for (size_t level = 1; level <= tree_.get_root().level; ++level) {
      for_each_index({0, tree_.get_level_node_count(level)}, 32, [&](size_t index) {
        const KdTree::Node node{level, index};
        const std::span children(&node_components_[tree_.get_node_id(KdTree::get_child(node, 0))],
                                 tree_.get_child_count(node));
        const bool is_single_component = std::ranges::count(children, children[0]) == std::ssize(children);
        node_components_[tree_.get_node_id(node)] = is_single_component ? children[0] : kMultipleComponents;
      });
    }
  }

  LaneMask get_component_lanes(size_t leaf, uint32_t component) const {
    return tree_.get_kernels().find_equal_lanes(&components_[leaf * kLeafSize], component);
  }

  // The maximum reduced distance, excluding core distances, at which an edge can still be selected.
  double compute_radius(size_t tree_index) const {
    const Boruvka::CandidateEdge& edge = state_.get_candidate(tree_index);
    const double bound = state_.get_component_bound(tree_index);
    if (state_.get_core_distance(tree_index) > bound || std::isinf(state_.get_core_distance(tree_index)))
      return kd::kFinishedRadius;
    return edge.weight == state_.get_core_distance(tree_index) ? edge.reduced_distance : bound;
  }

  void search_batch(kd::QueryBatch& batch) {
    std::array<uint32_t, kLeafSize> query_components{};
    for (size_t q = 0; q < batch.size(); ++q) query_components[q] = components_[batch.get_tree_index(q)];
    const auto get_component_queries = [&](uint32_t component) {
      return tree_.get_kernels().find_equal_lanes(query_components.data(), component);
    };

    const auto filter_node = [&](KdTree::Node node, LaneMask active_queries) {
      const uint32_t component = node_components_[tree_.get_node_id(node)];
      return component == kMultipleComponents ? active_queries
                                              : active_queries & ~get_component_queries(component);
    };
    const auto visit_leaf = [&](size_t leaf, LaneMask active_queries) {
      const uint32_t first = query_components[std::countr_zero(active_queries)];
      const LaneMask point_mask = (active_queries & ~get_component_queries(first)) == 0
                                      ? ~get_component_lanes(leaf, first)
                                      : kd::kAllLanes;
      if (point_mask == 0) return;
      kd::for_each_lane(batch.scan_leaf(leaf, active_queries, point_mask), [&](size_t q) {
        const size_t tree_index = batch.get_tree_index(q);
        kd::for_each_lane(batch.get_matches().masks[q] & ~get_component_lanes(leaf, query_components[q]),
                          [&](size_t lane) {
                            state_.consider_edge(tree_index, leaf * kLeafSize + lane,
                                                 batch.get_matches().reduced_distances[q][lane]);
                          });
        const LaneMask affected = state_.update_component_bound(tree_index)
                                      ? get_component_queries(query_components[q]) & batch.get_all_queries()
                                      : kd::get_lane_bit(q);
        kd::for_each_lane(affected, [&](size_t other) {
          batch.get_radius(other) = compute_radius(batch.get_tree_index(other));
        });
      });
    };
    batch.visit_own_leaves(visit_leaf);
    batch.visit_other_leaves(filter_node, visit_leaf);

    for (size_t q = 0; q < batch.size(); ++q) {
      const size_t tree_index = batch.get_tree_index(q);
      const double bound = state_.get_component_bound(tree_index);
      statuses_[tree_index].is_exact = state_.get_candidate(tree_index).weight <= bound;
      lower_bounds_[tree_index] = std::max(lower_bounds_[tree_index], bound);
    }
  }

  const KdTree& tree_;
  const Buffer<NeighborList>& lists_;
  Boruvka& state_;
  const Buffer<uint32_t>& components_;
  // Indexed by tree index: a lower bound on the weight of the point's outgoing edges.
  Buffer<double> lower_bounds_;
  Buffer<PointStatus> statuses_;
  Buffer<uint32_t> node_components_;
};

SpanningTree build_from_kd_tree(const Points& points, double min_weight, ProgressPhase& phase) {
  constexpr double kKnnProgress = 0.4;
  const KdTree tree(points);
  KnnResult knn = find_nearest_neighbors(tree, points.weights, min_weight, {phase, 0, kKnnProgress});
  SpanningTree result;
  if (min_weight > 0) result.core_distances = tree.to_input_order(knn.core_distances);
  Boruvka state(tree.to_tree_order(make_index_range(points.size())), std::move(knn.core_distances));
  KdBoruvkaSearch edge_search(tree, knn.lists, state);
  do {
    const double fraction = kKnnProgress + (1 - kKnnProgress) * state.estimate_progress();
    edge_search.find_candidate_edges({phase, fraction, fraction + 0.05});
  } while (state.merge_components());
  result.edges = state.get_sorted_edges();
  return result;
}

SpanningTree build_from_precomputed(InputView points, double min_weight, ProgressPhase& phase) {
  SpanningTree result;
  if (min_weight > 0) result.core_distances = compute_core_distances(points, min_weight);
  const PrecomputedNeighbors neighbors(points.get_precomputed());
  Boruvka state(make_index_range(points.size()), result.core_distances);
  do {
    neighbors.for_each_point([&](size_t point) {
      if (!state.revalidate_candidate(point)) {
        neighbors.for_each_neighbor(point, [&](uint32_t other, double reduced_distance) {
          if (state.get_components()[other] != state.get_components()[point])
            state.consider_edge(point, other, reduced_distance);
        });
      }
      state.update_component_bound(point);
    });
    phase.set_progress(state.estimate_progress());
  } while (state.merge_components());
  result.edges = state.get_sorted_edges();
  return result;
}

bool is_tree_approximate(InputView points, NeighborSearch search) {
  return !points.is_precomputed() && is_search_approximate(points.size(), points.space, search);
}

size_t select_graph_degree(InputView points, double min_weight) {
  return std::min(points.size() - 1, ivf::select_core_neighbor_count(points, min_weight));
}

}  // namespace

SpanningTree compute_minimum_spanning_tree(InputView points, double min_weight, NeighborSearch search) {
  if (points.size() == 0) return {};
  if (is_tree_approximate(points, search)) {
    const ivf::CellIndex index(ivf::PointSource::from_input(points), points.space);
    const NeighborGraph graph =
        ivf::build_approximate_graph(points, index, select_graph_degree(points, min_weight));
    return ivf::build_graph_spanning_tree(points, index, graph, min_weight);
  }
  ProgressPhase phase("building the minimum spanning tree");
  return points.is_precomputed() ? build_from_precomputed(points, min_weight, phase)
                                 : build_from_kd_tree(points.get_dense(), min_weight, phase);
}

SpanningTree compute_spanning_tree_from_graph(InputView points, const NeighborGraph& graph,
                                              double min_weight) {
  if (!graph.is_approximate) return compute_minimum_spanning_tree(points, min_weight);
  const ivf::CellIndex index(ivf::PointSource::from_input(points), points.space);
  return ivf::build_graph_spanning_tree(points, index, graph, min_weight);
}

Buffer<double> compute_core_distances(InputView points, double min_weight, NeighborSearch search) {
  if (!is_tree_approximate(points, search)) return compute_core_distances(points, min_weight);
  const NeighborGraph graph = build_neighbor_graph(points, select_graph_degree(points, min_weight), search);
  return ivf::compute_graph_core_distances(points, graph, min_weight);
}

size_t estimate_spanning_tree_bytes(InputView points, NeighborSearch search) {
  constexpr size_t kStateBytesPerPoint = 140;
  const size_t state_bytes = points.size() * kStateBytesPerPoint;
  if (points.is_precomputed()) return state_bytes;
  if (is_tree_approximate(points, search))
    return state_bytes + estimate_neighbor_graph_bytes(points, select_graph_degree(points, 0), search);
  return state_bytes + KdTree::estimate_bytes(points.size(), points.space) +
         points.size() * sizeof(NeighborList);
}

}  // namespace pgc
