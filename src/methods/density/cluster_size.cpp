#include "methods/density/cluster_size.h"

#include <cmath>

#include "methods/density/cluster_selection.h"
#include "methods/density/dithering.h"
#include "methods/density/embedding_size.h"
#include "methods/density/row_weight.h"
#include "neighbors/core_distances.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::density {
namespace {

// Increases the distances that the resolution of the data cannot distinguish from 0. Otherwise each value of
// a rounded feature would be a cluster, and a repeated row a cluster of infinite stability.
void apply_resolution(InputView points, double step, SpanningTree& tree) {
  // Rows with adjacent values of a rounded feature also differ slightly in the others.
  constexpr double kStepMargin = 1.1;
  const MetricSpace& space = points.space;
  double min_distance = step > 0 ? space.to_reduced_radius(kStepMargin * step) : 0;
  // Distinct points can coincide, such as parallel vectors under the cosine metric.
  const auto* first_positive = std::ranges::upper_bound(tree.edges, 0.0, {}, &Edge::reduced_distance);
  if (first_positive != tree.edges.begin() && first_positive != tree.edges.end())
    min_distance = std::max(min_distance, first_positive->reduced_distance / 4);

  // A core distance matters only for a point that is a cluster by itself. Such a point extends halfway to
  // its nearest neighbor.
  const double half_factor = space.to_reduced_radius(space.to_distance(0.25) / 2) / 0.25;
  Buffer<bool> has_edge(points.size(), false);
  for_each_index({0, tree.edges.size()}, 16, [&](size_t e) {
    Edge& edge = tree.edges[e];
    edge.reduced_distance = std::max(edge.reduced_distance, min_distance);
    for (const uint32_t point : {edge.a, edge.b}) {
      if (std::exchange(has_edge[point], true)) continue;
      tree.core_distances[point] =
          std::max({tree.core_distances[point], min_distance, half_factor * edge.reduced_distance});
    }
  });
}

// The min_cluster_size that retains the isolated clusters of `result` below `default_size`, if they are too
// many to be groups of outliers; otherwise `default_size`.
double fit_size_to_isolated_clusters(const HdbscanResult& result, const MetricSpace& space,
                                     double default_size, double total_weight) {
  // Random fluctuations of density rarely reach this contrast. A cosine distance is a squared length.
  const double min_contrast = space.is_on_sphere() && space.metric != Metric::haversine ? 9 : 3;
  Buffer<double> small_sizes;
  double small_weight = 0;
  double isolated_weight = 0;
  bool is_all_isolated = true;
  for_each_index({0, result.cluster_nodes.size()}, 32, [&](size_t c) {
    const CondensedTree::Node& node = result.tree.nodes[result.cluster_nodes[c]];
    // The mean lambda of the points relative to that at birth.
    const double contrast = node.lambda_sum / node.weight / compute_lambda(space, node.birth_distance);
    const bool is_isolated = contrast >= min_contrast;
    is_all_isolated = is_all_isolated && is_isolated;
    if (is_isolated) isolated_weight += node.weight;
    if (!is_isolated || node.weight >= get_weight_threshold(default_size)) return;
    small_sizes.push_back(node.weight);
    small_weight += node.weight;
  });
  const bool is_typical = isolated_weight >= get_weight_threshold(0.5 * total_weight) &&
                          small_weight >= get_weight_threshold(0.1 * total_weight);
  if (small_sizes.empty() || !(is_all_isolated || is_typical)) return default_size;
  const Buffer<uint32_t> order = argsort(small_sizes.data(), small_sizes.size());
  return small_sizes[order[is_all_isolated ? 0 : order.size() / 10]];
}

}  // namespace

SizeSelection select_cluster_size(const Dataset& dataset, double min_points, NeighborSearch search,
                                  std::optional<double> previous_size, const NeighborGraph* unreduced_graph) {
  const DitheredInput dithered(dataset);
  const InputView points = dithered.points ? InputView(*dithered.points) : InputView(dataset.input);
  SpanningTree tree = compute_minimum_spanning_tree(points, min_points, search);
  apply_resolution(points, dithered.grid_step, tree);
  const RowWeight row(dataset);
  // A repeated row counts at most as one minimal cluster, so it cannot outweigh the cluster around it.
  const auto build_for_size = [&](double size) {
    return SizeSelection{size, build_condensed_tree(points, tree, size, size), tree.is_approximate};
  };
  if (unreduced_graph != nullptr) {
    return build_for_size(select_size_by_modularity(*unreduced_graph, row, previous_size, [&](double size) {
      return select_clusters(points, build_for_size(size).tree).labels;
    }));
  }
  const double min_size = row.get_min_size();
  if (previous_size) return build_for_size(std::max(*previous_size, min_size));

  const double default_size = row.get_significant_size();
  if (default_size <= min_size) return build_for_size(min_size);
  const double size = fit_size_to_isolated_clusters(select_clusters(points, build_for_size(min_size).tree),
                                                    points.space, default_size, row.row_count * row.weight);
  // A cluster reaches its size only where it merges, so it needs a margin to gain stability.
  return build_for_size(
      size < default_size ? std::max(min_size, std::round(0.501 * size / row.weight) * row.weight) : size);
}

}  // namespace pgc::density
