#include "linalg/weighted_graph.h"

#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"

namespace pgc {

double WeightedGraph::compute_total_volume() const {
  return parallel_sum(size(), 2, [&](size_t node) { return volumes[node]; });
}

NodePartition make_singleton_partition(size_t node_count) {
  NodePartition partition{Buffer<int32_t>(node_count), node_count};
  parallel_for(node_count, 1, [&](size_t node) { partition.labels[node] = static_cast<int32_t>(node); });
  return partition;
}

NodePartition renumber_labels(Buffer<int32_t> labels) {
  int32_t max_label = -1;
  for_each_index({0, labels.size()}, 1, [&](size_t i) { max_label = std::max(max_label, labels[i]); });
  Buffer<int32_t> new_labels(max_label + 1, -1);
  int32_t group_count = 0;
  for_each_index({0, labels.size()}, 8, [&](size_t i) {
    if (new_labels[labels[i]] < 0) new_labels[labels[i]] = group_count++;
    labels[i] = new_labels[labels[i]];
  });
  return {std::move(labels), static_cast<size_t>(group_count)};
}

WeightedGraph contract_graph(const WeightedGraph& graph, const NodePartition& partition) {
  const GroupedIndices members(std::span<const int32_t>(partition.labels), partition.group_count);
  WeightedGraph contracted{
      Buffer<size_t>(partition.group_count + 1, 0), {}, Buffer<double>(partition.group_count, 0.0)};
  SparseAccumulator weights(partition.group_count);
  InterruptPoller poller;
  for (uint32_t group = 0; group < partition.group_count; ++group) {
    for (size_t i = members.get_range(group).begin; i < members.get_range(group).end; ++i) {
      graph.prefetch_edges(members.get_indices(), i);
      const uint32_t node = members.get_indices()[i];
      contracted.volumes[group] += graph.volumes[node];
      weights.add_edges(graph.get_edges(node), [&](uint32_t other) { return partition.labels[other]; });
      poller.add_cost(32 + 16 * graph.get_edges(node).size());
    }
    weights.drain_sums([&](uint32_t neighbor, double weight) {
      if (neighbor != group) contracted.edges.push_back({neighbor, static_cast<float>(weight)});
    });
    contracted.offsets[group + 1] = contracted.edges.size();
  }
  return contracted;
}

NodePartition find_components(const WeightedGraph& graph, std::span<const int32_t> labels) {
  NodePartition components{Buffer<int32_t>(graph.size(), -1)};
  Buffer<uint32_t> stack;
  InterruptPoller poller;
  for (uint32_t root = 0; root < graph.size(); ++root, poller.add_cost(2)) {
    if (components.labels[root] >= 0) continue;
    const auto component = components.labels[root] = static_cast<int32_t>(components.group_count++);
    for (stack.push_back(root); !stack.empty();) {
      const uint32_t node = stack.back();
      stack.resize(stack.size() - 1);
      for (const WeightedEdge& edge : graph.get_edges(node)) {
        if (components.labels[edge.neighbor] >= 0) continue;
        if (!labels.empty() && labels[edge.neighbor] != labels[node]) continue;
        components.labels[edge.neighbor] = component;
        stack.push_back(edge.neighbor);
      }
      poller.add_cost(64 + 8 * graph.get_edges(node).size());
    }
  }
  return components;
}

WeightedGraph extract_subgraph(const WeightedGraph& graph, std::span<const uint32_t> nodes,
                               std::span<const uint32_t> new_indices) {
  WeightedGraph subgraph{Buffer<size_t>(nodes.size() + 1, 0), {}, Buffer<double>(nodes.size())};
  for_each_index({0, nodes.size()}, 8, [&](size_t i) {
    subgraph.offsets[i + 1] = subgraph.offsets[i] + graph.get_edges(nodes[i]).size();
    subgraph.volumes[i] = graph.volumes[nodes[i]];
  });
  subgraph.edges.resize(subgraph.offsets.back());
  parallel_for(nodes.size(), subgraph.estimate_node_cost(), [&](size_t i) {
    WeightedEdge* output = subgraph.edges.data() + subgraph.offsets[i];
    for (const WeightedEdge& edge : graph.get_edges(nodes[i]))
      *output++ = {new_indices[edge.neighbor], edge.weight};
  });
  return subgraph;
}

Buffer<GroupWeights> compute_group_weights(const WeightedGraph& graph, const NodePartition& partition) {
  Buffer<GroupWeights> groups(partition.group_count, {});
  for_each_index({0, graph.size()}, graph.estimate_node_cost(), [&](size_t node) {
    const int32_t label = partition.labels[node];
    double cut = 0;
    for (const WeightedEdge& edge : graph.get_edges(node))
      cut += partition.labels[edge.neighbor] != label ? edge.weight : 0.0F;
    groups[label].volume += graph.volumes[node];
    groups[label].cut += cut;
  });
  return groups;
}

}  // namespace pgc
