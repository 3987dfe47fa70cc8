#include "methods/graph/leiden_iteration.h"

#include <optional>

#include "runtime/parallel.h"

namespace pgc::graph {
namespace {

// A move must gain more than the rounding errors of the edge weights and of the volumes, or it could be part
// of a cycle.
constexpr double kWeightTolerance = 1e-6;
constexpr double kVolumeTolerance = 1e-12;

// Shuffles within windows, which preserves the memory locality of the node order.
Buffer<uint32_t> make_visit_order(size_t node_count, SplitMix64& random) {
  constexpr size_t kWindowSize = size_t{1} << 14;
  Buffer<uint32_t> order(node_count);
  for_each_index({0, node_count}, 32, [&](size_t i) {
    order[i] = i;
    std::swap(order[i], order[i - random.next_below(i % kWindowSize + 1)]);
  });
  return order;
}

// The phases on one graph. A node of volume v gains w - penalty * v * V by joining a group of volume V to
// which its edges have the weight w.
class LeidenLevel {
 public:
  LeidenLevel(const WeightedGraph& graph, double penalty, SplitMix64& random)
      : graph_(graph),
        penalty_(penalty),
        order_(make_visit_order(graph.size(), random)),
        weights_(graph.size()) {}

  // Moves nodes to their best community, and revisits the neighbors of a node that has moved.
  NodePartition move_nodes(Buffer<int32_t> labels) {
    const size_t node_count = graph_.size();
    Buffer<double> volumes = sum_volumes(labels);
    Buffer<uint32_t> sizes(node_count, 0);
    for_each_index({0, node_count}, 4, [&](size_t node) { ++sizes[labels[node]]; });
    Buffer<int32_t> unused_labels;
    for_each_index({0, node_count}, 4, [&](size_t label) {
      if (sizes[label] == 0) unused_labels.push_back(static_cast<int32_t>(label));
    });

    Buffer<uint32_t> queue = order_;
    Buffer<uint32_t> next_queue;
    Buffer<bool> is_queued(node_count, true);
    const auto visit_node = [&](uint32_t node) {
      is_queued[node] = false;
      const int32_t own = labels[node];
      volumes[own] = --sizes[own] == 0 ? 0 : volumes[own] - graph_.volumes[node];
      auto [best, gain] = find_best_community(node, labels, volumes);
      if (gain < 0 && sizes[own] > 0) {
        best = unused_labels.back();
        unused_labels.resize(unused_labels.size() - 1);
      }
      labels[node] = best;
      volumes[best] += graph_.volumes[node];
      ++sizes[best];
      if (best == own) return;
      if (sizes[own] == 0) unused_labels.push_back(own);
      for (const WeightedEdge& edge : graph_.get_edges(node)) {
        if (is_queued[edge.neighbor] || labels[edge.neighbor] == best) continue;
        is_queued[edge.neighbor] = true;
        next_queue.push_back(edge.neighbor);
      }
    };
    for (; !queue.empty(); std::swap(queue, next_queue), next_queue.clear()) for_each_node(queue, visit_node);
    return renumber_labels(std::move(labels));
  }

  // Splits each community into well-connected parts, by merging singletons greedily.
  NodePartition refine_communities(std::span<const int32_t> communities) {
    const Buffer<double> community_volumes = sum_volumes(communities);
    Buffer<int32_t> parts = make_singleton_partition(graph_.size()).labels;
    Buffer<double> volumes = graph_.volumes;
    Buffer<bool> is_singleton(graph_.size(), true);
    // The weight from each part to the rest of its community.
    Buffer<double> cuts(graph_.size());
    parallel_for(graph_.size(), graph_.estimate_node_cost(), [&](size_t node) {
      double cut = 0;
      for (const WeightedEdge& edge : graph_.get_edges(node))
        cut += static_cast<float>(communities[edge.neighbor] == communities[node]) * edge.weight;
      cuts[node] = cut;
    });
    for_each_node(order_, [&](uint32_t node) {
      const int32_t community = communities[node];
      const auto is_well_connected = [&](uint32_t part) {
        return cuts[part] >= penalty_ * volumes[part] * (community_volumes[community] - volumes[part]);
      };
      if (!is_singleton[node] || !is_well_connected(node)) return;
      // Edges that leave the community are added to the node's own part, which is skipped. A branch would be
      // unpredictable.
      weights_.add_edges(graph_.get_edges(node), [&](uint32_t other) {
        const uint32_t is_inside = communities[other] == community ? 1 : 0;
        const uint32_t part = node + is_inside * (parts[other] - node);
        __builtin_prefetch(&volumes[part]);
        return part;
      });
      uint32_t best = node;
      double best_gain = 0;
      double best_weight = 0;
      weights_.drain_sums([&](uint32_t part, double weight) {
        const double gain = weight - penalty_ * volumes[node] * volumes[part];
        if (gain <= best_gain || part == node || !is_well_connected(part)) return;
        best = part;
        best_gain = gain;
        best_weight = weight;
      });
      if (best == node) return;
      parts[node] = static_cast<int32_t>(best);
      is_singleton[best] = false;
      volumes[best] += volumes[node];
      cuts[best] += cuts[node] - 2 * best_weight;
    });
    return renumber_labels(std::move(parts));
  }

 private:
  template <class Body>
  void for_each_node(std::span<const uint32_t> nodes, const Body& body) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      graph_.prefetch_edges(nodes, i);
      body(nodes[i]);
      poller_.add_cost(64 + 16 * graph_.get_edges(nodes[i]).size());
    }
  }

  Buffer<double> sum_volumes(std::span<const int32_t> labels) const {
    Buffer<double> volumes(graph_.size(), 0.0);
    for_each_index({0, graph_.size()}, 4,
                   [&](size_t node) { volumes[labels[node]] += graph_.volumes[node]; });
    return volumes;
  }

  // The label and its gain. `volumes` excludes `node`.
  std::pair<int32_t, double> find_best_community(uint32_t node, std::span<const int32_t> labels,
                                                 std::span<const double> volumes) {
    weights_.add_edges(graph_.get_edges(node), [&](uint32_t other) {
      __builtin_prefetch(&volumes[labels[other]]);
      return labels[other];
    });
    const double factor = penalty_ * graph_.volumes[node];
    int32_t best = labels[node];
    double best_gain = (1 + kWeightTolerance) * weights_.get_sum(best) - factor * volumes[best] +
                       kVolumeTolerance * graph_.volumes[node];
    weights_.drain_sums([&](uint32_t label, double weight) {
      const double gain = (1 - kWeightTolerance) * weight - factor * volumes[label];
      best = gain > best_gain ? static_cast<int32_t>(label) : best;
      best_gain = std::max(best_gain, gain);
    });
    return {best, best_gain};
  }

  const WeightedGraph& graph_;
  double penalty_;
  Buffer<uint32_t> order_;
  SparseAccumulator weights_;
  InterruptPoller poller_;
};

}  // namespace

NodePartition run_leiden_iteration(const WeightedGraph& graph, NodePartition partition, double resolution,
                                   SplitMix64& random) {
  if (graph.edges.empty()) return make_singleton_partition(graph.size());
  const double penalty = resolution / graph.compute_total_volume();
  // For each node of `graph`, its node on the current level.
  Buffer<int32_t> ancestors = make_singleton_partition(graph.size()).labels;
  std::optional<WeightedGraph> contracted;
  for (;; check_for_interrupts()) {
    const WeightedGraph& current = contracted ? *contracted : graph;
    LeidenLevel level(current, penalty, random);
    partition = level.move_nodes(std::move(partition.labels));
    if (partition.group_count == current.size()) return {std::move(ancestors), current.size()};
    NodePartition parts = level.refine_communities(partition.labels);
    if (parts.group_count == current.size()) parts = partition;

    Buffer<int32_t> part_labels(parts.group_count);
    for_each_index({0, current.size()}, 8,
                   [&](size_t node) { part_labels[parts.labels[node]] = partition.labels[node]; });
    partition.labels = std::move(part_labels);
    parallel_for(graph.size(), 4, [&](size_t node) { ancestors[node] = parts.labels[ancestors[node]]; });
    contracted = contract_graph(current, parts);
  }
}

}  // namespace pgc::graph
