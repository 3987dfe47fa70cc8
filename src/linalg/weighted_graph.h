// An undirected graph with positive edge weights, in compressed sparse row (CSR) format.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/buffer.h"

namespace pgc {

struct WeightedEdge {
  uint32_t neighbor;
  float weight;
};

struct WeightedGraph {
  // The edges of node i are offsets[i] .. offsets[i + 1]. Each edge is stored at both of its nodes.
  Buffer<size_t> offsets = Buffer<size_t>(1, 0);
  Buffer<WeightedEdge> edges;
  // The weighted degree of each node. It includes the node's self-loops, which `edges` omits.
  Buffer<double> volumes;

  static size_t estimate_bytes(size_t node_count, size_t stored_edge_count) {
    return node_count * (sizeof(size_t) + sizeof(double)) + stored_edge_count * sizeof(WeightedEdge);
  }

  size_t size() const { return volumes.size(); }
  std::span<const WeightedEdge> get_edges(size_t node) const {
    return {edges.data() + offsets[node], offsets[node + 1] - offsets[node]};
  }
  // Call it for each i of a loop over the edges of nodes[i], to prefetch those of later nodes.
  [[gnu::always_inline]] void prefetch_edges(std::span<const uint32_t> nodes, size_t i) const {
    constexpr size_t kPrefetchDistance = 4;
    __builtin_prefetch(&offsets[nodes[std::min(i + 2 * kPrefetchDistance, nodes.size() - 1)]]);
    const std::span<const WeightedEdge> next =
        get_edges(nodes[std::min(i + kPrefetchDistance, nodes.size() - 1)]);
    for (size_t e = 0; e < std::min<size_t>(next.size(), 32); e += 8) __builtin_prefetch(&next[e]);
  }
  // In CPU cycles, for a loop over the edges of an average node.
  size_t estimate_node_cost(size_t cost_per_edge = 8) const {
    return 32 + cost_per_edge * (edges.size() / (size() + 1));
  }
  double compute_total_volume() const;
};

// A partition of the nodes into nonempty groups, which are numbered from 0.
struct NodePartition {
  Buffer<int32_t> labels;
  size_t group_count = 0;
};

NodePartition make_singleton_partition(size_t node_count);

// Renumbers `labels`, which are nonnegative, in order of first occurrence.
NodePartition renumber_labels(Buffer<int32_t> labels);

// The graph with a node for each group. Parallel edges are summed, and the edges within a group become
// self-loops.
WeightedGraph contract_graph(const WeightedGraph& graph, const NodePartition& partition);

// The connected components, in order of their first node. If `labels` is not empty, an edge between different
// labels is ignored.
NodePartition find_components(const WeightedGraph& graph, std::span<const int32_t> labels = {});

// The subgraph of `nodes`, which is a union of components. `new_indices` maps each of them to its index in
// `nodes`.
WeightedGraph extract_subgraph(const WeightedGraph& graph, std::span<const uint32_t> nodes,
                               std::span<const uint32_t> new_indices);

// For each group, its volume and the weight of the edges that leave it.
struct GroupWeights {
  double volume = 0;
  double cut = 0;
};
Buffer<GroupWeights> compute_group_weights(const WeightedGraph& graph, const NodePartition& partition);

// Sums positive weights by key, and resets in time proportional to the number of distinct keys.
class SparseAccumulator {
 public:
  explicit SparseAccumulator(size_t key_count) : sums_(key_count, 0.0), keys_(key_count + 1) {}

  void add_weight(uint32_t key, double weight) {
    // Without a branch, which would be unpredictable.
    keys_[used_count_] = key;
    used_count_ += static_cast<size_t>(sums_[key] == 0);
    sums_[key] += weight;
  }
  // Adds each of `edges` at get_key(neighbor). The address of a store in add_weight depends on the previous
  // sum, so the cache misses of a plain loop would not overlap.
  template <class GetKey>
  void add_edges(std::span<const WeightedEdge> edges, const GetKey& get_key) {
    constexpr size_t kBlockSize = 64;
    uint32_t keys[kBlockSize];
    for (size_t first = 0; first < edges.size(); first += kBlockSize) {
      const size_t count = std::min(kBlockSize, edges.size() - first);
      for (size_t i = 0; i < count; ++i) {
        keys[i] = get_key(edges[first + i].neighbor);
        __builtin_prefetch(&sums_[keys[i]]);
      }
      for (size_t i = 0; i < count; ++i) add_weight(keys[i], edges[first + i].weight);
    }
  }
  double get_sum(uint32_t key) const { return sums_[key]; }
  // Calls body(key, sum) in order of first occurrence, and resets the sums.
  template <class Body>
  void drain_sums(const Body& body) {
    for (size_t i = 0, count = std::exchange(used_count_, 0); i < count; ++i)
      body(keys_[i], std::exchange(sums_[keys_[i]], 0.0));
  }

 private:
  Buffer<double> sums_;
  Buffer<uint32_t> keys_;
  size_t used_count_ = 0;
};

}  // namespace pgc
