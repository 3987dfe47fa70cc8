#include "methods/graph/modularity.h"

#include <cmath>
#include <vector>

#include "methods/graph/leiden_iteration.h"
#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"

namespace pgc::graph {
namespace {

// A run ends after an iteration that gains less than this.
constexpr double kMinIterationGain = 1e-5;

size_t estimate_iteration_cost(const WeightedGraph& graph) { return graph.edges.size() + 8 * graph.size(); }

// The number of Leiden iterations on `graph` that together visit about `edge_budget` edges. It is even, to
// suit two threads.
size_t compute_affordable_count(const WeightedGraph& graph, size_t edge_budget, size_t max_count) {
  return std::clamp<size_t>(edge_budget / estimate_iteration_cost(graph) / 2 * 2, 2, max_count);
}

// Splitting a disconnected community never decreases the modularity.
Communities make_communities(const WeightedGraph& graph, const NodePartition& partition, double resolution,
                             size_t iteration_count) {
  NodePartition connected = find_components(graph, partition.labels);
  const double modularity = compute_modularity(graph, connected, resolution);
  return {std::move(connected), modularity, iteration_count};
}

Communities run_leiden(const WeightedGraph& graph, NodePartition partition, double resolution,
                       size_t max_iteration_count, uint64_t seed) {
  SplitMix64 random(seed);
  Communities result{{}, compute_modularity(graph, partition, resolution)};
  for (double gain = 1; gain >= kMinIterationGain && result.iteration_count < max_iteration_count;) {
    partition = run_leiden_iteration(graph, std::move(partition), resolution, random);
    const double modularity = compute_modularity(graph, partition, resolution);
    gain = modularity - std::exchange(result.modularity, modularity);
    ++result.iteration_count;
  }
  result.partition = std::move(partition);
  return result;
}

// Each run starts from singletons.
std::vector<Communities> run_independently(const WeightedGraph& graph, double resolution, size_t run_count,
                                           size_t max_iteration_count, SplitMix64& random) {
  std::vector<Communities> runs(run_count);
  const uint64_t seed = random.next_uint64();
  run_parallel_tasks(run_count, [&](size_t run) {
    runs[run] = run_leiden(graph, make_singleton_partition(graph.size()), resolution, max_iteration_count,
                           seed + run);
  });
  return runs;
}

// Two nodes are in the same group of the result if they are in `a` and in `b`.
NodePartition intersect_partitions(const NodePartition& a, const NodePartition& b) {
  const size_t node_count = a.labels.size();
  const GroupedIndices members(std::span<const int32_t>(a.labels), a.group_count);
  NodePartition intersection{Buffer<int32_t>(node_count)};
  // For each group of `b`, its last node in `members`.
  Buffer<int32_t> last_nodes(b.group_count, -1);
  for_each_index({0, node_count}, 32, [&](size_t i) {
    const uint32_t node = members.get_indices()[i];
    const int32_t last = std::exchange(last_nodes[b.labels[node]], static_cast<int32_t>(node));
    intersection.labels[node] = last >= 0 && a.labels[last] == a.labels[node]
                                    ? intersection.labels[last]
                                    : static_cast<int32_t>(intersection.group_count++);
  });
  return intersection;
}

// Contracts the nodes on which all `parents` agree, and searches that smaller graph from singletons and from
// the best parent. The result is at least as good as every parent.
Communities combine_partitions(const WeightedGraph& graph, double resolution,
                               std::span<const Communities> parents, SplitMix64& random) {
  NodePartition cores = parents.front().partition;
  for (const Communities& parent : parents.subspan(1)) cores = intersect_partitions(cores, parent.partition);
  const WeightedGraph core_graph = contract_graph(graph, cores);
  const NodePartition& best_parent =
      std::ranges::max_element(parents, {}, &Communities::modularity)->partition;
  NodePartition inherited{Buffer<int32_t>(cores.group_count), best_parent.group_count};
  for_each_index({0, graph.size()}, 4,
                 [&](size_t node) { inherited.labels[cores.labels[node]] = best_parent.labels[node]; });

  constexpr size_t kMaxIterationCount = 4;
  std::vector<Communities> runs = run_independently(
      core_graph, resolution, compute_affordable_count(core_graph, 200'000, 8), kMaxIterationCount, random);
  runs.push_back(
      run_leiden(core_graph, std::move(inherited), resolution, kMaxIterationCount, random.next_uint64()));
  const Communities& best = *std::ranges::max_element(runs, {}, &Communities::modularity);
  parallel_for(graph.size(), 4,
               [&](size_t node) { cores.labels[node] = best.partition.labels[cores.labels[node]]; });
  return {{std::move(cores.labels), best.partition.group_count}, best.modularity};
}

}  // namespace

double compute_modularity(const WeightedGraph& graph, const NodePartition& partition, double resolution) {
  const Buffer<GroupWeights> groups = compute_group_weights(graph, partition);
  const double total_volume = graph.compute_total_volume();
  return parallel_sum(groups.size(), 16, [&](size_t c) {
    const double fraction = groups[c].volume / total_volume;
    return fraction - groups[c].cut / total_volume - resolution * fraction * fraction;
  });
}

Communities maximize_modularity(const WeightedGraph& graph, double resolution) {
  if (graph.edges.empty()) return {make_singleton_partition(graph.size()), std::nan("")};
  // Large graphs cannot afford many iterations, and tiny ones do not need them.
  const size_t iteration_budget =
      compute_affordable_count(graph, 12'000'000, std::clamp<size_t>(graph.size() / 4, 8, 96));
  const size_t parent_count = std::min<size_t>(iteration_budget, 4);
  const auto run_ensemble = [&](SplitMix64& random) {
    return combine_partitions(graph, resolution,
                              run_independently(graph, resolution, parent_count, 1, random), random);
  };

  // If the budget allows, the parents are themselves refined ensembles.
  std::vector<Communities> ensembles(iteration_budget / (4 * parent_count) * 2);
  run_parallel_tasks(ensembles.size(), [&](size_t i) {
    constexpr size_t kRefinementCount = 3;
    SplitMix64 random(i + 1);
    NodePartition combined = run_ensemble(random).partition;
    ensembles[i] = run_leiden(graph, std::move(combined), resolution, kRefinementCount, random.next_uint64());
  });
  SplitMix64 random(0);
  Communities best =
      ensembles.empty() ? run_ensemble(random) : combine_partitions(graph, resolution, ensembles, random);
  // These iterations are serial, and on a very large graph the first has nearly all of their gain.
  const size_t min_final_count = std::clamp<size_t>(60'000'000 / estimate_iteration_cost(graph), 1, 5);
  best = run_leiden(graph, std::move(best.partition), resolution,
                    std::max(min_final_count, iteration_budget / 3), random.next_uint64());
  return make_communities(graph, best.partition, resolution, best.iteration_count);
}

Communities improve_modularity(const WeightedGraph& graph, NodePartition initial, double resolution) {
  SplitMix64 random(0);
  return make_communities(graph, run_leiden_iteration(graph, std::move(initial), resolution, random),
                          resolution, 1);
}

size_t estimate_leiden_bytes(size_t node_count, size_t stored_edge_count) {
  // Two concurrent runs, each with the arrays of a level and a contracted graph.
  constexpr size_t kBytesPerNode = 64;
  return 2 * node_count * kBytesPerNode + WeightedGraph::estimate_bytes(node_count, stored_edge_count);
}

}  // namespace pgc::graph
