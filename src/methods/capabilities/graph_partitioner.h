// The capability of a Method to partition a neighbor graph that the caller has built, so that several fits
// share one neighbor search.
#pragma once

#include "methods/method.h"

namespace pgc {

struct NeighborGraph;

struct GraphPartition {
  // Indexed by point, from 0 to cluster_count - 1. No cluster is empty.
  Buffer<int32_t> labels;
  size_t cluster_count = 0;
  // As in FitResult.
  double objective = 0;
  size_t iterations = 0;
  // Whether the neighbor search or the eigenvectors were approximate.
  bool is_approximate = false;
  FitStatistics statistics = {};
  std::vector<Message> notices = {};
};

class GraphPartitioner {
 public:
  // The `neighbor_count` of build_neighbor_graph. partition_graph ignores further neighbors.
  virtual size_t get_neighbor_count(InputView points) const = 0;
  // With that count, and the method's option neighbor_search.
  virtual NeighborGraph build_graph(InputView points) const = 0;
  // One partition for each of `ks`, which replace the option k. They share all work that is independent of k.
  // For a k of 0, and for any k if the method has none, the method selects the cluster count.
  virtual std::vector<GraphPartition> partition_graph(InputView points, const NeighborGraph& graph,
                                                      std::span<const size_t> ks) const = 0;
  // Adds the state, which copies the points if `dataset.requires_predictions`.
  virtual FitResult make_fit_result(InputView points, GraphPartition partition,
                                    const Dataset& dataset) const = 0;
  // Like Method::fit, but continues `last_labels` unless a new partition is clearly better. They are indexed
  // by point, and negative for a point without a cluster. If the option k is omitted, `k` replaces it.
  virtual FitResult refit(const Dataset& dataset, std::span<const int32_t> last_labels, size_t k) const = 0;

 protected:
  ~GraphPartitioner() = default;
};

}  // namespace pgc
