#include "methods/density/cluster_selection.h"

#include <cmath>

#include "methods/method.h"
#include "neighbors/core_distances.h"
#include "runtime/parallel.h"

namespace pgc::density {
namespace {

class ClusterSelector {
 public:
  ClusterSelector(InputView points, const CondensedTree& tree, const SelectionOptions& options)
      : points_(points),
        tree_(tree),
        nodes_(tree.nodes),
        options_(options),
        root_radius_(compute_root_radius()),
        has_children_(nodes_.size(), false),
        is_selected_(nodes_.size(), false) {
    for_each_index({1, nodes_.size()}, 4, [&](size_t n) { has_children_[nodes_[n].parent] = true; });
    options.method == SelectionMethod::eom ? select_by_excess_of_mass() : select_leaves();
    if (options.epsilon > 0) merge_below_epsilon();
  }

  void label_points(HdbscanResult& result) const {
    Buffer<int32_t> node_labels(nodes_.size(), kNoise);
    for_each_index({0, nodes_.size()}, 8, [&](size_t n) {
      if (n > 0) node_labels[n] = node_labels[nodes_[n].parent];
      if (node_labels[n] != kNoise || !is_selected_[n]) return;
      node_labels[n] = static_cast<int32_t>(result.cluster_nodes.size());
      result.cluster_nodes.push_back(n);
      result.birth_distances.push_back(nodes_[n].birth_distance);
    });
    const double max_distance = !is_selected_[0]       ? INFINITY
                                : options_.epsilon > 0 ? points_.space.to_reduced_radius(options_.epsilon)
                                                       : root_radius_;
    const double clustered_count = parallel_sum(points_.size(), 4, [&](size_t i) {
      const bool is_in_node = tree_.point_nodes[i] != CondensedTree::kNoNode;
      result.labels[i] =
          is_in_node && tree_.exit_distances[i] <= max_distance ? node_labels[tree_.point_nodes[i]] : kNoise;
      return result.labels[i] != kNoise ? 1.0 : 0.0;
    });
    if (!is_selected_[0]) return;
    result.birth_distances[0] = std::nextafter(std::min(max_distance, 1e308), INFINITY);
    // The root is empty if it dissolves above epsilon.
    if (clustered_count > 0) return;
    result.cluster_nodes.clear();
    result.birth_distances.clear();
  }

 private:
  // The maximum exit distance of the points of a selected root, without epsilon.
  double compute_root_radius() const {
    constexpr double kMaxMedianRatio = 3;
    constexpr size_t kSampleSize = 4096;
    if (!options_.allows_single_cluster || !options_.extends_single_cluster) return nodes_[0].death_distance;
    Buffer<double> sample(std::span(tree_.exit_distances).first(std::min(points_.size(), kSampleSize)));
    std::ranges::sort(sample);
    const double median = sample[sample.size() / 2];
    if (std::isinf(median)) return nodes_[0].death_distance;
    return std::max(nodes_[0].death_distance,
                    points_.space.to_reduced_radius(kMaxMedianRatio * points_.space.to_distance(median)));
  }

  // The weight that each node would have as a cluster. Node::weight may be capped.
  Buffer<double> compute_cluster_sizes() const {
    Buffer<double> sizes(nodes_.size(), 0.0);
    for_each_index({0, points_.size()}, 8, [&](size_t i) {
      const uint32_t node = tree_.point_nodes[i];
      if (node != CondensedTree::kNoNode && (node > 0 || tree_.exit_distances[i] <= root_radius_))
        sizes[node] += points_.weights[i];
    });
    for_each_index({1, nodes_.size()}, 4, [&](size_t i) {
      const size_t n = nodes_.size() - i;
      sizes[nodes_[n].parent] += sizes[n];
    });
    return sizes;
  }

  bool is_candidate(size_t node) const { return node > 0 || options_.allows_single_cluster; }

  void select_leaves() {
    for_each_index({0, nodes_.size()}, 2,
                   [&](size_t n) { is_selected_[n] = is_candidate(n) && !has_children_[n]; });
  }

  // Also marks descendants of a selected node, which the later steps ignore.
  void select_by_excess_of_mass() {
    const Buffer<double> sizes = options_.max_cluster_size ? compute_cluster_sizes() : Buffer<double>();
    // The maximum total stability of disjoint descendants.
    Buffer<double> descendant_stabilities(nodes_.size(), 0.0);
    for_each_index({0, nodes_.size()}, 32, [&](size_t i) {
      const size_t n = nodes_.size() - 1 - i;
      const CondensedTree::Node& node = nodes_[n];
      const double stability =
          node.lambda_sum - node.weight * compute_lambda(points_.space, node.birth_distance);
      const bool is_oversized =
          options_.max_cluster_size && get_weight_threshold(sizes[n]) > *options_.max_cluster_size;
      is_selected_[n] =
          is_candidate(n) && !is_oversized && (!has_children_[n] || stability >= descendant_stabilities[n]);
      if (n > 0)
        descendant_stabilities[node.parent] +=
            is_selected_[n] ? std::max(0.0, stability) : descendant_stabilities[n];
    });
  }

  // Replaces a cluster that is born below epsilon with its deepest ancestor that is born above it.
  void merge_below_epsilon() {
    const auto get_birth = [&](size_t n) { return points_.space.to_distance(nodes_[n].birth_distance); };
    const Buffer<bool> was_selected = is_selected_;
    Buffer<uint32_t> replacements(nodes_.size(), 0);
    for_each_index({1, nodes_.size()}, 64, [&](size_t n) {
      const uint32_t parent = nodes_[n].parent;
      if (parent == 0) {
        replacements[n] = options_.allows_single_cluster ? 0 : n;
      } else {
        const bool is_parent_separate =
            std::isinf(nodes_[parent].birth_distance) || get_birth(parent) > options_.epsilon;
        replacements[n] = is_parent_separate ? parent : replacements[parent];
      }
      if (was_selected[n] && std::isfinite(nodes_[n].birth_distance) && get_birth(n) < options_.epsilon)
        is_selected_[replacements[n]] = true;
    });
  }

  InputView points_;
  const CondensedTree& tree_;
  const Buffer<CondensedTree::Node>& nodes_;
  const SelectionOptions& options_;
  double root_radius_;
  // By node.
  Buffer<bool> has_children_;
  Buffer<bool> is_selected_;
};

}  // namespace

HdbscanResult select_clusters(InputView points, CondensedTree tree, const SelectionOptions& options) {
  HdbscanResult result{std::move(tree), Buffer<int32_t>(points.size(), kNoise), {}, {}};
  if (!result.tree.nodes.empty()) ClusterSelector(points, result.tree, options).label_points(result);
  return result;
}

}  // namespace pgc::density
