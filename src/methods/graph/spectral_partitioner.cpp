#include "methods/graph/spectral_partitioner.h"

#include "methods/graph/component_merging.h"
#include "methods/graph/eigengap.h"
#include "methods/graph/embedding_labels.h"
#include "runtime/memory_budget.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::graph {
namespace {

// A component is negligible below this fraction of the weight of the heaviest.
constexpr double kNegligibleFraction = 0.01;

NodePartition find_sorted_components(const AffinityGraph& graph, size_t& significant_count) {
  NodePartition components = find_components(graph);
  Buffer<double> negated_weights(components.group_count, 0.0);
  for_each_index({0, graph.size()}, 8,
                 [&](size_t node) { negated_weights[components.labels[node]] -= graph.node_weights[node]; });
  const Buffer<uint32_t> order = argsort(negated_weights.data(), negated_weights.size());
  Buffer<int32_t> ranks(order.size());
  for_each_index({0, order.size()}, 8, [&](size_t rank) {
    ranks[order[rank]] = static_cast<int32_t>(rank);
    if (negated_weights[order[rank]] <= kNegligibleFraction * negated_weights[order[0]]) ++significant_count;
  });
  parallel_for(graph.size(), 4,
               [&](size_t node) { components.labels[node] = ranks[components.labels[node]]; });
  return components;
}

}  // namespace

SpectralPartitioner::SpectralPartitioner(InputView points, const AffinityGraph& graph, bool has_all_distances,
                                         std::span<const size_t> ks)
    : points_(points),
      graph_(graph),
      has_all_distances_(has_all_distances),
      components_(find_sorted_components(graph, significant_count_)),
      members_(std::span<const int32_t>(components_.labels), components_.group_count),
      member_indices_(graph.size()) {
  for_each_index({0, graph.size()}, 16, [&](size_t i) {
    const uint32_t node = members_.get_indices()[i];
    member_indices_[node] = i - members_.get_range(components_.labels[node]).begin;
  });
  size_t solved_count = 0;
  size_t pair_count = 0;
  for (const size_t k : ks) {
    const size_t component_count = k == 0 ? significant_count_ : count_used_components(k);
    const size_t max_k = k == 0 ? kMaxEigengapK : k;
    if (component_count > max_k) continue;
    solved_count = std::max(solved_count, component_count);
    // One more than the clusters require, for the gap after them.
    pair_count = std::max(pair_count, max_k - component_count + 2);
  }
  budget::require_available(solved_count * sizeof(LaplacianEigenpairs));
  eigenpairs_.resize(solved_count);
  // A large component uses all threads, and the small ones run concurrently.
  size_t large_count = 0;
  for (; large_count < solved_count && 4 * members_.get_range(large_count).size() > graph.size();
       ++large_count)
    eigenpairs_[large_count] = solve_component(large_count, pair_count);
  run_parallel_tasks(solved_count - large_count, [&](size_t i) {
    eigenpairs_[large_count + i] = solve_component(large_count + i, pair_count);
  });
}

size_t SpectralPartitioner::count_used_components(size_t k) const {
  if (get_component_count() <= k) return get_component_count();
  size_t count = std::min(significant_count_, std::max(k, kMaxMergedGroupCount));
  while (members_.get_range(count - 1).end < k) ++count;
  return count;
}

LaplacianEigenpairs SpectralPartitioner::solve_component(size_t component, size_t count) const {
  const std::span<const uint32_t> nodes = members_.get_members(component);
  if (nodes.size() == 1) return {.values = Buffer<double>(1, 0.0), .vectors = {}};
  if (nodes.size() == graph_.size()) return compute_laplacian_eigenpairs(graph_, count);
  return compute_laplacian_eigenpairs(extract_subgraph(graph_, nodes, member_indices_), count);
}

size_t SpectralPartitioner::get_iteration_count() const {
  size_t count = 0;
  for (const LaplacianEigenpairs& pairs : eigenpairs_) count = std::max(count, pairs.iteration_count);
  return count;
}

bool SpectralPartitioner::is_approximate() const {
  // The error of the coarse levels grows with their number.
  constexpr size_t kMaxAccurateNodeCount = 10'000;
  return std::ranges::any_of(eigenpairs_, [](const LaplacianEigenpairs& pairs) {
    return !pairs.converged || pairs.vectors.size() > kMaxAccurateNodeCount * pairs.stride;
  });
}

Buffer<SpectralPartitioner::Eigenvalue> SpectralPartitioner::list_eigenvalues(size_t component_count,
                                                                              size_t count,
                                                                              bool extrapolates) const {
  Buffer<Eigenvalue> eigenvalues;
  for_each_index({0, std::min(component_count, count)}, 4,
                 [&](size_t component) { eigenvalues.push_back({0, static_cast<uint32_t>(component)}); });
  if (eigenvalues.size() == count) return eigenvalues;
  for (uint32_t component = 0; component < std::min(component_count, eigenpairs_.size()); ++component) {
    const Buffer<double>& values = eigenpairs_[component].values;
    const size_t end = extrapolates ? std::min(count, members_.get_range(component).size()) : values.size();
    for_each_index({1, end}, 16, [&](size_t j) {
      // Eigenvalues grow linearly with their index on a surface.
      const double factor = static_cast<double>(j + 1) / static_cast<double>(values.size());
      eigenvalues.push_back({j < values.size() ? values[j] : values.back() * factor, component});
    });
  }
  sort_by(std::span(eigenvalues).subspan(component_count), 8, [](const Eigenvalue& a, const Eigenvalue& b) {
    return std::pair(a.value, a.component) < std::pair(b.value, b.component);
  });
  eigenvalues.resize(std::min(count, eigenvalues.size()));
  return eigenvalues;
}

Buffer<double> SpectralPartitioner::get_eigenvalues(size_t k, size_t count) const {
  Buffer<double> values;
  for (const Eigenvalue& eigenvalue : list_eigenvalues(k == 0 ? significant_count_ : count_used_components(k),
                                                       std::min(count, kMaxEigenpairCount), false))
    values.push_back(eigenvalue.value);
  return values;
}

size_t SpectralPartitioner::select_k() const {
  if (significant_count_ >= kMaxEigengapK) return significant_count_;
  return select_k_by_eigengap(get_eigenvalues(0, kMaxEigengapK + 1), significant_count_, graph_.size());
}

Buffer<int32_t> SpectralPartitioner::label_components(size_t component_count, size_t k) const {
  Buffer<size_t> first_labels(component_count + 1, 0);
  for (const Eigenvalue& eigenvalue : list_eigenvalues(component_count, std::max(k, component_count), true))
    ++first_labels[eigenvalue.component + 1];
  Buffer<int32_t> labels(graph_.size(), -1);
  for (size_t component = 0; component < component_count; ++component, check_for_interrupts()) {
    const std::span<const uint32_t> nodes = members_.get_members(component);
    const size_t cluster_count = first_labels[component + 1];
    Buffer<int32_t> member_labels(nodes.size(), 0);
    if (cluster_count == nodes.size()) {
      member_labels = make_singleton_partition(nodes.size()).labels;
    } else if (cluster_count > 1) {
      Buffer<double> weights(nodes.size());
      parallel_for(nodes.size(), 8, [&](size_t i) { weights[i] = graph_.node_weights[nodes[i]]; });
      member_labels = label_embedding(eigenpairs_[component], std::move(weights), cluster_count);
    }
    parallel_for(nodes.size(), 4, [&](size_t i) {
      labels[nodes[i]] = static_cast<int32_t>(first_labels[component]) + member_labels[i];
    });
    first_labels[component + 1] += first_labels[component];
  }
  return labels;
}

NodePartition SpectralPartitioner::partition_nodes(size_t k) const {
  const size_t component_count = k == 0 ? significant_count_ : count_used_components(k);
  if (k == 0) k = select_k();
  Buffer<int32_t> labels = label_components(component_count, k);
  if (get_component_count() > std::min(k, component_count)) {
    const size_t group_count = std::max(k, component_count);
    labels = graph_.to_point_order(labels);
    merge_groups(points_, has_all_distances_, group_count, k, labels);
    attach_components(points_, has_all_distances_, graph_.to_point_order(components_.labels), group_count,
                      labels);
    labels = graph_.to_node_order(labels);
  }
  return renumber_labels(std::move(labels));
}

}  // namespace pgc::graph
