// State of Boruvka's minimum spanning tree algorithm (Boruvka, 1926): in each round every component finds its
// minimum outgoing edge, and the components merge along those edges. The edge search is in
// neighbors/spanning_tree.cpp and neighbors/graph/graph_spanning_tree.cpp.
#pragma once

#include <atomic>
#include <limits>

#include "neighbors/spanning_tree.h"

namespace pgc {

// The caller chooses the vertex order that suits its search.
class Boruvka {
 public:
  // The best outgoing edge found for a vertex.
  struct CandidateEdge {
    double weight = std::numeric_limits<double>::infinity();
    double reduced_distance =
        std::numeric_limits<double>::infinity();  // `weight` without the core distances.
    uint32_t target = 0;
  };

  struct TreeEdge {
    CandidateEdge edge;
    uint32_t source;
  };

  // Both arguments are indexed by vertex. `core_distances` may be empty.
  Boruvka(Buffer<uint32_t> point_indices, Buffer<double> core_distances);

  size_t get_component_count() const { return component_sizes_.size(); }
  // The component of each vertex, padded to a multiple of 64 elements.
  const Buffer<uint32_t>& get_components() const { return components_; }
  // The largest component skips the edge search: the other components guarantee progress.
  bool is_skipped(size_t vertex) const { return components_[vertex] == skipped_component_; }
  double get_core_distance(size_t vertex) const {
    return core_distances_.empty() ? 0 : core_distances_[vertex];
  }

  CandidateEdge make_edge(size_t vertex, uint32_t target, double reduced_distance) const {
    return {std::max({reduced_distance, get_core_distance(vertex), get_core_distance(target)}),
            reduced_distance, target};
  }
  const CandidateEdge& get_candidate(size_t vertex) const { return candidates_[vertex]; }
  // Resets the candidate edge of `vertex` if it is no longer outgoing. Returns true if it is still valid.
  bool revalidate_candidate(size_t vertex);
  // Considers the edge to `target`, which is in another component. Only one thread at a time may update
  // `vertex`.
  void consider_edge(size_t vertex, uint32_t target, double reduced_distance) {
    const CandidateEdge edge = make_edge(vertex, target, reduced_distance);
    if (edge.weight <= candidates_[vertex].weight &&
        is_ordered_before(vertex, edge, vertex, candidates_[vertex]))
      candidates_[vertex] = edge;
  }
  // Lowers the component's bound to the weight of the candidate edge of `vertex`. Returns true if the bound
  // changed.
  bool update_component_bound(size_t vertex);
  // Upper bound on the weight of the minimum outgoing edge of the component of `vertex`.
  double get_component_bound(size_t vertex) {
    return std::atomic_ref(component_bounds_[components_[vertex]]).load(std::memory_order_relaxed);
  }

  // Ends a round. Returns true if another round can add an edge.
  bool merge_components();
  // From 0 to 1.
  double estimate_progress() const;
  // The edges that were merged. The caller may correct their weights.
  std::span<TreeEdge> get_tree_edges() { return tree_edges_; }
  Buffer<Edge> get_sorted_edges() const;

 private:
  bool is_ordered_before(size_t a, const CandidateEdge& edge_a, size_t b, const CandidateEdge& edge_b) const {
    if (edge_a.weight != edge_b.weight) return edge_a.weight < edge_b.weight;
    if (edge_a.reduced_distance != edge_b.reduced_distance)
      return edge_a.reduced_distance < edge_b.reduced_distance;
    return std::minmax(point_indices_[a], point_indices_[edge_a.target]) <
           std::minmax(point_indices_[b], point_indices_[edge_b.target]);
  }

  Buffer<uint32_t> point_indices_;
  Buffer<double> core_distances_;
  Buffer<uint32_t> components_;
  Buffer<CandidateEdge> candidates_;
  Buffer<TreeEdge> tree_edges_;
  // Indexed by component.
  Buffer<uint32_t> component_sizes_;
  Buffer<double> component_bounds_;
  uint32_t skipped_component_ = UINT32_MAX;
};

}  // namespace pgc
