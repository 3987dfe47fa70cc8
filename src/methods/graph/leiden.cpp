// cluster.leiden: the communities of the neighbor graph that maximize modularity. Parameter: resolution.
#include "methods/graph/graph_method.h"
#include "methods/graph/modularity.h"
#include "methods/registry.h"

namespace pgc::graph {
namespace {

// Nearly flat: a steeper kernel would fragment the sparse regions of a cluster.
constexpr AffinityKernel kLeidenKernel{.max_decay = kMinDecay, .min_affinity = 1e-3};

void set_communities(Communities communities, GraphPartition& partition) {
  partition.labels = std::move(communities.partition.labels);
  partition.cluster_count = communities.partition.group_count;
  partition.objective = communities.modularity;
  partition.iterations = communities.iteration_count;
}

class Leiden final : public GraphMethod {
 public:
  explicit Leiden(OptionReader& options)
      : GraphMethod(options, /*has_k=*/false, kLeidenKernel),
        resolution_(options.read_number("resolution", 1e-12, 1e6).value_or(1)) {
    options.store_option("resolution", resolution_);
  }

  bool accepts_compact_points(InputView /*points*/) const override { return true; }
  bool is_better(const FitResult& a, const FitResult& b) const override { return a.objective > b.objective; }

 private:
  std::vector<GraphPartition> partition_nodes(InputView /*points*/, const AffinityGraph& graph,
                                              std::span<const size_t> ks) const override {
    const Communities communities = maximize_modularity(graph, resolution_);
    std::vector<GraphPartition> partitions(ks.size());
    for (GraphPartition& partition : partitions) set_communities(communities, partition);
    return partitions;
  }

  // Many different partitions have nearly the maximum modularity, so a new search would move rows by chance.
  void continue_partition(const AffinityGraph& graph, Buffer<int32_t> last_labels,
                          GraphPartition& partition) const override {
    constexpr double kMinModularityGain = 0.01;
    // A node without a cluster starts as a singleton.
    int32_t next_label = 0;
    for_each_index({0, graph.size()}, 1,
                   [&](size_t node) { next_label = std::max(next_label, last_labels[node] + 1); });
    for_each_index({0, graph.size()}, 2, [&](size_t node) {
      if (last_labels[node] < 0) last_labels[node] = next_label++;
    });
    Communities continued = improve_modularity(graph, renumber_labels(std::move(last_labels)), resolution_);
    if (partition.objective < continued.modularity + kMinModularityGain)
      set_communities(std::move(continued), partition);
  }

  size_t estimate_partition_bytes(size_t node_count, size_t stored_edge_count, size_t /*k*/) const override {
    return estimate_leiden_bytes(node_count, stored_edge_count);
  }

  double resolution_;
};

const MethodRegistration kLeidenRegistration("leiden", create_method<Leiden>);

}  // namespace
}  // namespace pgc::graph
