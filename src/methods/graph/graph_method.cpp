#include "methods/graph/graph_method.h"

#include <cmath>

#include "methods/cluster_centers.h"
#include "methods/graph/graph_state.h"
#include "methods/graph/modularity.h"
#include "methods/neighbor_options.h"

namespace pgc::graph {
namespace {

constexpr size_t kDefaultNeighborCount = 15;
constexpr size_t kMaxNeighborCount = 1000;
constexpr size_t kAllNeighbors = std::numeric_limits<size_t>::max();

// Fewer neighbors on small inputs, where the default would exceed the size of a cluster.
size_t compute_default_neighbor_count(size_t point_count) {
  return std::clamp<size_t>(static_cast<size_t>(1.5 * std::sqrt(static_cast<double>(point_count))), 2,
                            kDefaultNeighborCount);
}

// Adds the statistics of every graph method, and indexes the labels by point.
void complete_partition(const AffinityGraph& graph, bool is_approximate, GraphPartition& partition) {
  const NodePartition nodes{std::move(partition.labels), partition.cluster_count};
  partition.statistics.details.set("modularity", compute_modularity(graph, nodes, 1));
  partition.is_approximate |= is_approximate;
  partition.labels = graph.to_point_order(nodes.labels);
}

}  // namespace

GraphMethod::GraphMethod(OptionReader& options, bool has_k, AffinityKernel kernel)
    : Method(options, {.input_requirements = {.accepts_pairs_without_distance = true},
                       .accepts_precomputed_distances = true,
                       .has_k = has_k,
                       .selects_k = has_k,
                       .is_iterative = false,
                       .stores_training_rows = true,
                       .stores_all_training_rows = true}),
      neighbor_count_(options.read_count("neighbors", 1, kMaxNeighborCount)),
      search_(read_neighbor_search(options)),
      edge_weight_(options.read_enum<EdgeWeight>("edge_weight", kEdgeWeightNames)),
      kernel_(kernel) {
  if (edge_weight_ == EdgeWeight::similarity && preprocessing_options_.metric != Metric::precomputed) {
    throw Error(ErrorCode::invalid_parameter, "edge_weight 'similarity' requires metric 'precomputed'",
                "Pass a table of edges with metric => 'precomputed', or omit \"edge_weight\".");
  }
}

bool GraphMethod::has_all_distances(InputView points) const {
  if (!points.is_precomputed()) return true;
  const SparseDistanceMatrix& matrix = *points.get_precomputed().distance_matrix;
  return edge_weight_ == EdgeWeight::distance && matrix.has_distance_column &&
         matrix.neighbors.size() == matrix.get_item_count() * (matrix.get_item_count() - 1);
}

AffinityOptions GraphMethod::get_affinity_options(InputView points) const {
  const size_t default_count =
      has_all_distances(points) ? compute_default_neighbor_count(points.size()) : kAllNeighbors;
  if (neighbor_count_ && points.is_precomputed() &&
      !points.get_precomputed().distance_matrix->has_distance_column) {
    throw Error(ErrorCode::invalid_parameter, "cannot use \"neighbors\" with edges that have no third column",
                "Omit \"neighbors\" to use every edge, or add a column of distances.");
  }
  return {neighbor_count_.value_or(default_count), edge_weight_, kernel_};
}

size_t GraphMethod::get_neighbor_count(InputView points) const {
  // The largest similarities are at the end of a row of the neighbor graph.
  return edge_weight_ == EdgeWeight::similarity ? kAllNeighbors : get_affinity_options(points).neighbor_count;
}

NeighborGraph GraphMethod::build_graph(InputView points) const {
  return build_neighbor_graph(points, get_neighbor_count(points), search_);
}

size_t GraphMethod::estimate_bytes(InputView points, size_t k) const {
  const size_t node_count = points.size();
  const size_t neighbor_count = std::min(get_neighbor_count(points), node_count - 1);
  size_t directed_edge_count = node_count * neighbor_count;
  if (points.is_precomputed()) {
    directed_edge_count =
        std::min(directed_edge_count, points.get_precomputed().distance_matrix->neighbors.size());
  }
  // About half of the nearest neighbors are mutual.
  const size_t edge_count = points.is_precomputed() ? directed_edge_count : directed_edge_count * 3 / 2;
  const size_t construction_bytes =
      NeighborGraph::estimate_bytes(node_count, directed_edge_count / node_count) +
      2 * WeightedGraph::estimate_bytes(node_count, directed_edge_count);
  return std::max(estimate_neighbor_graph_bytes(points, neighbor_count, search_),
                  WeightedGraph::estimate_bytes(node_count, edge_count) +
                      std::max(construction_bytes, estimate_partition_bytes(node_count, edge_count, k)));
}

FitResult GraphMethod::fit(InputView points, const FitContext& context) const {
  return fit_points(points, context.dataset, context.k, {});
}

FitResult GraphMethod::refit(const Dataset& dataset, std::span<const int32_t> last_labels, size_t k) const {
  k = get_k().value_or(k);
  budget::require_available(estimate_bytes(dataset.input, k));
  FitResult fit = fit_points(dataset.input, dataset, k, last_labels);
  if (requires_k_selection()) fit.statistics.selected_parameter = SelectedParameter::k;
  return fit;
}

FitResult GraphMethod::fit_points(InputView points, const Dataset& dataset, size_t k,
                                  std::span<const int32_t> last_labels) const {
  GraphPartition partition;
  {
    NeighborGraph neighbors = build_graph(points);
    const ProgressPhase phase("partitioning the graph");
    const AffinityGraph graph = build_affinity_graph(points, neighbors, get_affinity_options(points));
    const bool is_approximate = std::exchange(neighbors, {}).is_approximate;
    partition = std::move(partition_nodes(points, graph, {&k, 1}).front());
    if (!last_labels.empty()) continue_partition(graph, graph.to_node_order(last_labels), partition);
    complete_partition(graph, is_approximate, partition);
  }
  return make_fit_result(points, std::move(partition), dataset);
}

std::vector<GraphPartition> GraphMethod::partition_graph(InputView points, const NeighborGraph& graph,
                                                         std::span<const size_t> ks) const {
  const AffinityGraph affinities = build_affinity_graph(points, graph, get_affinity_options(points));
  std::vector<GraphPartition> partitions = partition_nodes(points, affinities, ks);
  for (GraphPartition& partition : partitions)
    complete_partition(affinities, graph.is_approximate, partition);
  return partitions;
}

FitResult GraphMethod::make_fit_result(InputView points, GraphPartition partition,
                                       const Dataset& dataset) const {
  FitResult fit{.state = make_placeholder_state(partition.cluster_count),
                .labels = std::move(partition.labels),
                .objective = partition.objective,
                .iterations = partition.iterations,
                .statistics = std::move(partition.statistics),
                .notices = std::move(partition.notices)};
  report_neighbor_search(partition.is_approximate, fit.statistics);
  if (points.is_precomputed()) {
    fit.distances.assign(points.size(), std::nan(""));
    return fit;
  }
  Matrix centers = compute_cluster_centers(points, fit.labels, partition.cluster_count);
  fit.distances.resize(points.size());
  parallel_for_blocks(points.size(), 32 + 4 * points.dims(), [&](IndexRange block) {
    PointReader reader(points);
    for (size_t i = block.begin; i < block.end; ++i)
      fit.distances[i] = points.space.compute_distance(reader.read_point(i), centers[fit.labels[i]]);
  });
  if (dataset.requires_predictions)
    fit.state = std::make_unique<GraphState>(points.get_dense(), fit.labels, std::move(centers),
                                             is_search_approximate(points.size(), points.space, search_));
  return fit;
}

std::unique_ptr<FittedState> GraphMethod::load(JsonView saved, const Encoding& encoding) const {
  return std::make_unique<GraphState>(saved, encoding.get_space());
}

}  // namespace pgc::graph
