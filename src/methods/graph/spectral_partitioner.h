// Spectral partitioning of a graph that may be disconnected. The spectrum of a graph is the union of those of
// its components, so each component is solved separately and gets a cluster for each of its eigenvalues among
// the k smallest.
#pragma once

#include <vector>

#include "linalg/sparse_eigensolver.h"
#include "methods/graph/affinity_graph.h"
#include "runtime/grouped_indices.h"

namespace pgc::graph {

class SpectralPartitioner {
 public:
  // Computes the eigenpairs that `ks` require. A k of 0 stands for the result of select_k().
  SpectralPartitioner(InputView points, const AffinityGraph& graph, bool has_all_distances,
                      std::span<const size_t> ks);

  size_t select_k() const;
  // In these two, `k` is one of the constructor's `ks`.
  NodePartition partition_nodes(size_t k) const;
  // The `count` smallest eigenvalues of the components that a partition into `k` clusters uses.
  Buffer<double> get_eigenvalues(size_t k, size_t count) const;
  size_t get_component_count() const { return members_.group_count(); }
  size_t get_iteration_count() const;
  // Whether the eigenvalues may be off by more than a few percent.
  bool is_approximate() const;

 private:
  struct Eigenvalue {
    double value;
    uint32_t component;
  };

  // The number of leading components that get clusters of their own, or are merged as equals.
  size_t count_used_components(size_t k) const;
  LaplacianEigenpairs solve_component(size_t component, size_t count) const;
  // Ascending. Beyond the computed eigenvalues of a component, they are estimated if `extrapolates`.
  Buffer<Eigenvalue> list_eigenvalues(size_t component_count, size_t count, bool extrapolates) const;
  // Negative for the nodes of the other components.
  Buffer<int32_t> label_components(size_t component_count, size_t k) const;

  InputView points_;
  const AffinityGraph& graph_;
  bool has_all_distances_;
  // The number of components whose weight is not negligible.
  size_t significant_count_ = 0;
  // In descending order of weight.
  NodePartition components_;
  GroupedIndices members_;
  // For each node, its index among the members of its component.
  Buffer<uint32_t> member_indices_;
  // For the leading components.
  std::vector<LaplacianEigenpairs> eigenpairs_;
};

}  // namespace pgc::graph
