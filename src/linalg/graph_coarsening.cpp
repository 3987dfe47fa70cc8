#include "linalg/graph_coarsening.h"

#include <cmath>

#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

constexpr size_t kMaxSeedNeighbors = 3;
// An edge is strong if its strength is at least this fraction of the maximum at both of its nodes.
constexpr float kStrongFraction = 0.4F;
// A node is nearly disconnected if its conductance is below this fraction of the mean.
constexpr double kWeakFraction = 0.1;

class NodeAggregator {
 public:
  NodeAggregator(const WeightedGraph& graph, size_t min_group_count)
      : graph_(graph),
        inverse_roots_(graph.size()),
        max_strengths_(graph.size()),
        conductances_(graph.size()),
        is_protected_(graph.size(), false),
        seeds_(graph.size(), -1),
        merge_budget_(graph.size() - std::min(graph.size(), min_group_count)) {
    parallel_for(graph.size(), 16, [&](size_t node) {
      inverse_roots_[node] = static_cast<float>(1 / std::sqrt(graph.volumes[node]));
    });
    parallel_for(graph.size(), graph.estimate_node_cost(), [&](size_t node) {
      float max_strength = 0;
      float cut = 0;
      for (const WeightedEdge& edge : graph.get_edges(node)) {
        max_strength = std::max(max_strength, compute_strength(node, edge));
        cut += edge.weight;
      }
      max_strengths_[node] = max_strength;
      conductances_[node] = cut / graph.volumes[node];
    });
  }

  void protect_weak_nodes(size_t max_count) {
    const double threshold = kWeakFraction / static_cast<double>(graph_.size()) *
                             parallel_sum(graph_.size(), 2, [&](size_t node) { return conductances_[node]; });
    Buffer<uint32_t> weak_nodes;
    for_each_index({0, graph_.size()}, 2, [&](size_t node) {
      if (conductances_[node] < threshold) weak_nodes.push_back(node);
    });
    sort_by(weak_nodes, 8, [&](uint32_t a, uint32_t b) {
      return std::pair(conductances_[a], a) < std::pair(conductances_[b], b);
    });
    for (size_t i = 0; i < std::min(max_count, weak_nodes.size()); ++i) is_protected_[weak_nodes[i]] = true;
  }

  NodePartition aggregate() && {
    for_each_index({0, graph_.size()}, graph_.estimate_node_cost(16), [&](size_t node) {
      if (is_free(node)) take_strong_neighbors(node);
    });
    for_each_index({0, graph_.size()}, graph_.estimate_node_cost(), [&](size_t node) {
      if (is_free(node) && merge_budget_ > 0) join_strongest_neighbor(node);
    });
    for_each_index({0, graph_.size()}, 2, [&](size_t node) {
      if (seeds_[node] < 0) seeds_[node] = static_cast<int32_t>(node);
    });
    return renumber_labels(std::move(seeds_));
  }

 private:
  // The entry of the normalized adjacency matrix.
  float compute_strength(size_t node, const WeightedEdge& edge) const {
    return edge.weight * inverse_roots_[node] * inverse_roots_[edge.neighbor];
  }
  bool is_free(size_t node) const { return seeds_[node] < 0 && !is_protected_[node]; }

  void add_member(size_t node, size_t member_of_aggregate) {
    int32_t& seed = seeds_[member_of_aggregate];
    if (seed < 0) seed = static_cast<int32_t>(member_of_aggregate);
    seeds_[node] = seed;
    --merge_budget_;
  }

  void take_strong_neighbors(size_t node) {
    size_t taken_count = 0;
    for (const WeightedEdge& edge : graph_.get_edges(node)) {
      if (taken_count == kMaxSeedNeighbors || merge_budget_ == 0) return;
      if (!is_free(edge.neighbor) ||
          compute_strength(node, edge) <
              kStrongFraction * std::max(max_strengths_[node], max_strengths_[edge.neighbor]))
        continue;
      add_member(edge.neighbor, node);
      ++taken_count;
    }
  }

  void join_strongest_neighbor(size_t node) {
    const std::span<const WeightedEdge> edges = graph_.get_edges(node);
    if (edges.empty()) return;
    const auto get_strength = [&](const WeightedEdge& edge) { return compute_strength(node, edge); };
    add_member(node, std::ranges::max(edges, {}, get_strength).neighbor);
  }

  const WeightedGraph& graph_;
  Buffer<float> inverse_roots_;
  Buffer<float> max_strengths_;
  Buffer<double> conductances_;
  Buffer<bool> is_protected_;
  // For each node, a node that identifies its aggregate, or -1.
  Buffer<int32_t> seeds_;
  size_t merge_budget_;
};

}  // namespace

NodePartition aggregate_nodes(const WeightedGraph& graph, size_t min_group_count,
                              size_t max_protected_count) {
  NodeAggregator aggregator(graph, min_group_count);
  aggregator.protect_weak_nodes(max_protected_count);
  return std::move(aggregator).aggregate();
}

}  // namespace pgc
