#include "neighbors/boruvka.h"

#include <cmath>

#include "runtime/disjoint_sets.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

constexpr double kInfiniteWeight = std::numeric_limits<double>::infinity();
constexpr uint32_t kInvalidIndex = UINT32_MAX;

}  // namespace

Boruvka::Boruvka(Buffer<uint32_t> point_indices, Buffer<double> core_distances)
    : point_indices_(std::move(point_indices)),
      core_distances_(std::move(core_distances)),
      components_((point_indices_.size() + 63) / 64 * 64, kInvalidIndex),
      candidates_(point_indices_.size()),
      component_sizes_(point_indices_.size()),
      component_bounds_(point_indices_.size()) {
  // The first write to new memory causes page faults, so it runs in parallel with interrupt checks.
  parallel_for(point_indices_.size(), 32, [&](size_t vertex) {
    components_[vertex] = vertex;
    candidates_[vertex] = {};
    component_sizes_[vertex] = 1;
    component_bounds_[vertex] = kInfiniteWeight;
  });
  tree_edges_.reserve(point_indices_.size());
}

bool Boruvka::revalidate_candidate(size_t vertex) {
  CandidateEdge& edge = candidates_[vertex];
  if (edge.weight < kInfiniteWeight && components_[edge.target] != components_[vertex]) return true;
  edge = {};
  return false;
}

bool Boruvka::update_component_bound(size_t vertex) {
  const std::atomic_ref bound(component_bounds_[components_[vertex]]);
  for (double current = bound.load(std::memory_order_relaxed); candidates_[vertex].weight < current;) {
    if (bound.compare_exchange_weak(current, candidates_[vertex].weight, std::memory_order_relaxed))
      return true;
  }
  return false;
}

bool Boruvka::merge_components() {
  Buffer<uint32_t> best_vertices(get_component_count(), kInvalidIndex);
  for_each_index({0, point_indices_.size()}, 8, [&](size_t vertex) {
    const uint32_t component = components_[vertex];
    const CandidateEdge& edge = candidates_[vertex];
    if (edge.weight != component_bounds_[component] || edge.weight == kInfiniteWeight ||
        component == skipped_component_)
      return;
    uint32_t& best_vertex = best_vertices[component];
    if (best_vertex == kInvalidIndex ||
        is_ordered_before(vertex, edge, best_vertex, candidates_[best_vertex]))
      best_vertex = vertex;
  });

  const size_t previous_edge_count = tree_edges_.size();
  DisjointSets sets(get_component_count());
  for_each_index({0, best_vertices.size()}, 32, [&](size_t component) {
    const uint32_t best_vertex = best_vertices[component];
    if (best_vertex != kInvalidIndex && sets.unite(component, components_[candidates_[best_vertex].target]))
      tree_edges_.push_back({candidates_[best_vertex], best_vertex});
  });

  // The root of a set is its lowest element, so its new id is assigned before the other elements read it.
  Buffer<uint32_t> new_ids = std::move(best_vertices);
  Buffer<uint32_t> sizes;
  for_each_index({0, new_ids.size()}, 16, [&](size_t component) {
    const uint32_t root = sets.find(component);
    if (root == component) sizes.push_back(0);
    new_ids[component] = root == component ? sizes.size() - 1 : new_ids[root];
    sizes[new_ids[component]] += component_sizes_[component];
  });
  parallel_for(point_indices_.size(), 2,
               [&](size_t vertex) { components_[vertex] = new_ids[components_[vertex]]; });
  component_sizes_ = std::move(sizes);
  skipped_component_ = 0;
  for_each_index({0, component_sizes_.size()}, 2, [&](size_t c) {
    skipped_component_ = component_sizes_[c] > component_sizes_[skipped_component_] ? c : skipped_component_;
  });
  component_bounds_.assign(get_component_count(), kInfiniteWeight);
  return get_component_count() > 1 && tree_edges_.size() > previous_edge_count;
}

// Each round halves the number of mergeable components, or better.
double Boruvka::estimate_progress() const {
  return 1 - std::log(static_cast<double>(get_component_count())) /
                 std::log(static_cast<double>(point_indices_.size()) + 1);
}

Buffer<Edge> Boruvka::get_sorted_edges() const {
  Buffer<double> weights(tree_edges_.size());
  parallel_for(tree_edges_.size(), 2, [&](size_t i) { weights[i] = tree_edges_[i].edge.weight; });
  Buffer<uint32_t> order = argsort(weights.data(), weights.size());
  InterruptPoller poller;
  for (size_t begin = 0, end = 0; begin < order.size(); begin = end) {
    for (; end < order.size() && weights[order[end]] == weights[order[begin]]; ++end) poller.add_cost(64);
    if (end - begin == 1) continue;
    sort_by(std::span(&order[begin], end - begin), 64, [&](uint32_t a, uint32_t b) {
      return is_ordered_before(tree_edges_[a].source, tree_edges_[a].edge, tree_edges_[b].source,
                               tree_edges_[b].edge);
    });
  }
  Buffer<Edge> edges(order.size());
  parallel_for(edges.size(), 32, [&](size_t i) {
    const TreeEdge& tree_edge = tree_edges_[order[i]];
    const auto [a, b] = std::minmax(point_indices_[tree_edge.source], point_indices_[tree_edge.edge.target]);
    edges[i] = {a, b, tree_edge.edge.weight};
  });
  return edges;
}

}  // namespace pgc
