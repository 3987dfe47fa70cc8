// cluster.spectral: normalized spectral clustering of the neighbor graph. Parameter: k (default: selected by
// the eigengap).
#include "methods/graph/eigengap.h"
#include "methods/graph/embedding_labels.h"
#include "methods/graph/graph_method.h"
#include "methods/graph/spectral_partitioner.h"
#include "methods/registry.h"
#include "runtime/parallel.h"

namespace pgc::graph {
namespace {

// Steep, so that a narrow gap or a change in density becomes a weak cut.
constexpr AffinityKernel kSpectralKernel{.max_decay = 3, .min_affinity = 1e-6};

// The sum over the clusters of the fraction of their volume that leaves them (Shi and Malik, 2000).
double compute_normalized_cut(const WeightedGraph& graph, const NodePartition& partition) {
  const Buffer<GroupWeights> groups = compute_group_weights(graph, partition);
  return parallel_sum(groups.size(), 16,
                      [&](size_t c) { return groups[c].cut > 0 ? groups[c].cut / groups[c].volume : 0; });
}

void set_partition(const WeightedGraph& graph, NodePartition nodes, GraphPartition& partition) {
  partition.objective = compute_normalized_cut(graph, nodes);
  partition.labels = std::move(nodes.labels);
  partition.cluster_count = nodes.group_count;
}

// Gives each node with a negative label the label to which its edges have the most weight, in breadth-first
// order. Returns false if a node has no path to a labeled one.
bool propagate_labels(const WeightedGraph& graph, std::span<int32_t> labels) {
  Buffer<uint32_t> queue;
  Buffer<bool> is_queued(graph.size(), false);
  const auto enqueue_neighbors = [&](size_t node) {
    for (const WeightedEdge& edge : graph.get_edges(node)) {
      if (labels[edge.neighbor] < 0 && !std::exchange(is_queued[edge.neighbor], true))
        queue.push_back(edge.neighbor);
    }
  };
  size_t labeled_count = 0;
  size_t label_count = 0;
  for_each_index({0, graph.size()}, graph.estimate_node_cost(), [&](size_t node) {
    if (labels[node] < 0) return;
    ++labeled_count;
    label_count = std::max<size_t>(label_count, labels[node] + 1);
    enqueue_neighbors(node);
  });
  SparseAccumulator weights(label_count);
  InterruptPoller poller;
  for (size_t i = 0; i < queue.size(); ++i) {
    const uint32_t node = queue[i];
    for (const WeightedEdge& edge : graph.get_edges(node)) {
      if (labels[edge.neighbor] >= 0) weights.add_weight(labels[edge.neighbor], edge.weight);
    }
    std::pair<double, uint32_t> best;
    weights.drain_sums([&](uint32_t label, double weight) { best = std::max(best, {weight, label}); });
    labels[node] = static_cast<int32_t>(best.second);
    enqueue_neighbors(node);
    poller.add_cost(64 + 32 * graph.get_edges(node).size());
  }
  return labeled_count + queue.size() == graph.size();
}

class Spectral final : public GraphMethod {
 public:
  explicit Spectral(OptionReader& options) : GraphMethod(options, /*has_k=*/true, kSpectralKernel) {}

 private:
  std::vector<GraphPartition> partition_nodes(InputView points, const AffinityGraph& graph,
                                              std::span<const size_t> ks) const override {
    const SpectralPartitioner partitioner(points, graph, has_all_distances(points), ks);
    std::vector<GraphPartition> partitions;
    for (const size_t k : ks) {
      GraphPartition& partition = partitions.emplace_back();
      set_partition(graph, partitioner.partition_nodes(k), partition);
      partition.is_approximate = partitioner.is_approximate();
      partition.iterations = partitioner.get_iteration_count();
      partition.statistics.details.set("eigenvalues",
                                       partitioner.get_eigenvalues(k, (k == 0 ? kMaxEigengapK : k) + 1));
      if (k == 0) partition.statistics.selected_parameter = SelectedParameter::k;
      add_notices(points, k, partitioner.get_component_count(), partition);
    }
    return partitions;
  }

  void add_notices(InputView points, size_t k, size_t component_count, GraphPartition& partition) const {
    if (k == 0 && partition.cluster_count == 1 && points.size() > 1) {
      partition.notices.push_back({"no clear clusters: the eigenvalues of the neighbor graph have no gap",
                                   "Specify \"k\" explicitly, or use cluster.leiden.",
                                   {}});
    }
    if (k != 1 && component_count > partition.cluster_count && !has_all_distances(points)) {
      partition.notices.push_back(
          {concat("graph has ", component_count, " connected components, but only ",
                  format_count(partition.cluster_count, "cluster")),
           "Use cluster.leiden, whose clusters are connected, or omit the small components.",
           "Components without an edge between them share a cluster."});
    }
  }

  // If several partitions are about equally good, a small change can switch the eigenvectors between them.
  void continue_partition(const AffinityGraph& graph, Buffer<int32_t> last_labels,
                          GraphPartition& partition) const override {
    constexpr double kMaxCutRatio = 1.25;
    if (!propagate_labels(graph, last_labels)) return;
    NodePartition continued = renumber_labels(std::move(last_labels));
    if (continued.group_count == partition.cluster_count &&
        compute_normalized_cut(graph, continued) <= kMaxCutRatio * partition.objective)
      set_partition(graph, std::move(continued), partition);
  }

  size_t estimate_partition_bytes(size_t node_count, size_t stored_edge_count, size_t k) const override {
    const size_t solver_bytes =
        estimate_eigensolver_bytes(node_count, stored_edge_count, (k == 0 ? kMaxEigengapK : k) + 1);
    return std::max(solver_bytes,
                    solver_bytes / 2 + estimate_labeling_bytes(node_count, std::max<size_t>(k, 2)));
  }
};

const MethodRegistration kSpectralRegistration("spectral", create_method<Spectral>);

}  // namespace
}  // namespace pgc::graph
