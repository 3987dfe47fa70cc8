#include "refresh/decision/partition_fit.h"

#include <cmath>

#include "methods/capabilities/density_parameters.h"
#include "methods/capabilities/hierarchy_builder.h"
#include "model/reduced_state.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// Appends the merges of `subtree`, whose point i is nodes[i] of `tree`, and returns the node of its root.
uint32_t append_subtree(Buffer<Merge>& merges, size_t point_count, const MergeTree& subtree,
                        std::span<const uint32_t> nodes, double min_height) {
  const size_t first_node = point_count + merges.size();
  const auto get_node = [&](uint32_t node) {
    return subtree.is_point(node) ? nodes[node] : static_cast<uint32_t>(first_node + node - nodes.size());
  };
  for_each_index({0, subtree.merges.size()}, 16, [&](size_t s) {
    const Merge& merge = subtree.merges[s];
    merges.push_back({get_node(merge.left), get_node(merge.right), std::max(merge.height, min_height)});
  });
  return get_node(subtree.get_root());
}

// The tree of each cluster, and above all of them the tree of the clusters' centers.
FitResult fit_constrained_tree(const HierarchyBuilder& builder, const Dataset& dataset, Labels labels,
                               size_t k) {
  const Points& points = dataset.input.get_dense();
  const ClusterMembers members(labels, points.weights);
  auto hierarchy = std::make_shared<Hierarchy>();
  Buffer<Merge>& merges = hierarchy->tree.merges;
  const auto append_tree = [&](const Points& leaves, std::span<const uint32_t> nodes, double min_height) {
    if (nodes.size() == 1) return nodes[0];
    const std::shared_ptr<const Hierarchy> subtree = builder.build_tree(leaves, {});
    hierarchy->is_approximate = std::max(hierarchy->is_approximate, subtree->is_approximate);
    return append_subtree(merges, points.size(), subtree->tree, nodes, min_height);
  };
  const Matrix center_coords = compute_label_centers(points, labels, k);
  Points centers(points.space);
  Buffer<uint32_t> roots;
  for (size_t c = 0; c < k; ++c) {
    roots.push_back(append_tree(points.select_subset(members.get_members(c)), members.get_members(c), 0));
    centers.add_point(center_coords[c], members.get_weight(c));
  }
  double max_height = 0;
  for_each_index({0, merges.size()}, 2,
                 [&](size_t s) { max_height = std::max(max_height, merges[s].height); });
  append_tree(centers, roots, std::nextafter(max_height, std::numeric_limits<double>::max()));
  hierarchy->tree.sort_by_height();
  return builder.cut_tree(std::move(hierarchy), points, dataset, k);
}

}  // namespace

Matrix compute_label_centers(const Points& points, Labels labels, size_t label_count) {
  Matrix centers(label_count, points.dims(), 0.0);
  // For a category, the counter of Boyer and Moore's majority vote.
  Matrix weights = centers;
  for_each_index({0, points.size()}, 8 * points.dims(), [&](size_t i) {
    if (labels[i] == kNoise) return;
    double* center = centers[labels[i]];
    double* weight = weights[labels[i]];
    for (size_t j = 0; j < points.dims(); ++j) {
      const double value = points[i][j];
      if (std::isnan(value)) continue;
      if (j < points.space.numeric_dims) {
        weight[j] += points.weights[i];
        center[j] += (value - center[j]) * (points.weights[i] / weight[j]);
        continue;
      }
      weight[j] += value == center[j] ? points.weights[i] : -points.weights[i];
      if (weight[j] < 0) center[j] = value;
      weight[j] = std::abs(weight[j]);
    }
  });
  for (size_t c = 0; c < label_count && points.space.is_on_sphere(); ++c)
    normalize_vector(centers[c], points.space.numeric_dims);
  return centers;
}

void merge_clusters(const Dataset& dataset, std::span<int32_t> labels, size_t mergeable_count,
                    size_t merge_count, MergeRule rule) {
  const Points& points = dataset.input.get_dense();
  for (; merge_count > 0; --merge_count) {
    const ClusterMembers members(labels, points.weights, mergeable_count);
    const Matrix centers = compute_label_centers(points, labels, members.get_cluster_count());
    std::tuple closest(std::numeric_limits<double>::infinity(), 0.0, kNoise, kNoise);
    for_each_index({0, mergeable_count}, 8 * mergeable_count * points.dims(), [&](size_t a) {
      for (size_t b = 0; b < a; ++b) {
        if (members.get_weight(a) == 0 || members.get_weight(b) == 0) continue;
        const double cost = points.space.compute_reduced_distance(centers[a], centers[b]) /
                            (1 / members.get_weight(a) + 1 / members.get_weight(b));
        const double size =
            rule == MergeRule::smallest_cluster ? std::min(members.get_weight(a), members.get_weight(b)) : 0;
        closest = std::min(closest, std::tuple(size, cost, static_cast<int32_t>(a), static_cast<int32_t>(b)));
      }
    });
    const auto [size, cost, from, to] = closest;
    if (from == kNoise) return;
    for_each_index({0, labels.size()}, 1, [&](size_t i) { labels[i] = labels[i] == from ? to : labels[i]; });
  }
}

void reassign_to_centroids(const Points& points, std::span<int32_t> labels) {
  const ClusterMembers members(labels, points.weights);
  const Matrix centers = compute_label_centers(points, labels, members.get_cluster_count());
  parallel_for(points.size(), 4 * centers.row_count() * points.dims(), [&](size_t i) {
    std::pair nearest(std::numeric_limits<double>::infinity(), labels[i]);
    for (int32_t c = 0; std::cmp_less(c, centers.row_count()); ++c) {
      if (members.get_weight(c) > 0)
        nearest = std::min(nearest, {points.space.compute_reduced_distance(points[i], centers[c]), c});
    }
    labels[i] = nearest.second;
  });
}

std::optional<FitResult> fit_partition(const Method& method, const Dataset& dataset, Buffer<int32_t> labels,
                                       JsonView last_statistics) {
  if (dataset.reduced) {
    return fit_partition(method, dataset.reduced->dataset, std::move(labels), last_statistics)
        .transform([&](FitResult fit) {
          return lift_reduced_fit(method, dataset, *dataset.reduced, std::move(fit));
        });
  }
  const size_t k = compact_labels(labels);
  if (const DensityParameters* density = method.get_density_parameters())
    return density->fit_partition(dataset, labels, k, last_statistics);
  if (k == 0) return std::nullopt;
  const Points& points = dataset.input.get_dense();
  budget::require_available(method.estimate_bytes(points, k));
  if (const HierarchyBuilder* builder = method.get_hierarchy_builder())
    return builder->get_height() || builder->is_monothetic()
               ? std::nullopt
               : std::optional(fit_constrained_tree(*builder, dataset, labels, k));
  if (!method.get_capabilities().can_warm_start) return std::nullopt;
  const Matrix centers = compute_label_centers(points, labels, k);
  return method.fit(points, {dataset, k, method.get_iteration_options().seed, &centers, labels});
}

}  // namespace pgc
