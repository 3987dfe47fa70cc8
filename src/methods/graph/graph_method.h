// Base class of the methods that partition a neighbor graph. Parameters: neighbors, neighbor_search and
// edge_weight.
#pragma once

#include "methods/capabilities/graph_partitioner.h"
#include "methods/graph/affinity_graph.h"

namespace pgc::graph {

class GraphMethod : public Method, public GraphPartitioner {
 public:
  const GraphPartitioner* get_graph_partitioner() const final { return this; }

  size_t estimate_bytes(InputView points, size_t k) const final;
  FitResult fit(InputView points, const FitContext& context) const final;
  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const final;

  size_t get_neighbor_count(InputView points) const final;
  NeighborGraph build_graph(InputView points) const final;
  std::vector<GraphPartition> partition_graph(InputView points, const NeighborGraph& graph,
                                              std::span<const size_t> ks) const final;
  FitResult make_fit_result(InputView points, GraphPartition partition, const Dataset& dataset) const final;
  FitResult refit(const Dataset& dataset, std::span<const int32_t> last_labels, size_t k) const final;

 protected:
  GraphMethod(OptionReader& options, bool has_k, AffinityKernel kernel);

  // In these two, the labels are indexed by node.
  virtual std::vector<GraphPartition> partition_nodes(InputView points, const AffinityGraph& graph,
                                                      std::span<const size_t> ks) const = 0;
  // Replaces `partition` with a continuation of `last_labels`, unless `partition` is clearly better.
  virtual void continue_partition(const AffinityGraph& graph, Buffer<int32_t> last_labels,
                                  GraphPartition& partition) const = 0;
  // The peak memory of partition_nodes().
  virtual size_t estimate_partition_bytes(size_t node_count, size_t stored_edge_count, size_t k) const = 0;

  // False for a table of edges that omits pairs or holds similarities.
  bool has_all_distances(InputView points) const;

 private:
  AffinityOptions get_affinity_options(InputView points) const;
  FitResult fit_points(InputView points, const Dataset& dataset, size_t k,
                       std::span<const int32_t> last_labels) const;

  std::optional<size_t> neighbor_count_;
  NeighborSearch search_;
  EdgeWeight edge_weight_;
  AffinityKernel kernel_;
};

}  // namespace pgc::graph
