#include "methods/density/condensed_tree.h"

#include <cmath>

#include "neighbors/core_distances.h"
#include "runtime/disjoint_sets.h"

namespace pgc::density {
namespace {

constexpr uint32_t kNoNode = CondensedTree::kNoNode;

// Builds the condensed tree bottom-up by adding the edges in ascending order of length.
class CondensedTreeBuilder {
 public:
  CondensedTreeBuilder(InputView points, const Buffer<double>& core_distances, double min_cluster_size,
                       double max_point_weight)
      : space_(points.space),
        min_weight_(get_weight_threshold(min_cluster_size)),
        sets_(points.size()),
        components_(points.size()),
        next_members_(points.size()),
        point_nodes_(points.size(), kNoNode),
        exit_distances_(points.size(), INFINITY) {
    for_each_index({0, points.size()}, 16, [&](size_t point) {
      next_members_[point] = point;
      const double weight = std::min(points.weights[point], max_point_weight);
      components_[point] = {weight, kNoNode};
      // A point represents duplicate rows, which separate at its core distance.
      if (weight >= min_weight_ && std::isfinite(core_distances[point])) {
        components_[point].node = create_node(core_distances[point]);
        absorb_component(components_[point].node, point, weight, core_distances[point]);
      }
    });
  }

  void add_edge(const Edge& edge) {
    uint32_t a = sets_.find(edge.a);
    uint32_t b = sets_.find(edge.b);
    if (get_merge_priority(components_[a], edge.reduced_distance) <
        get_merge_priority(components_[b], edge.reduced_distance))
      std::swap(a, b);
    const Component merged{components_[a].weight + components_[b].weight,
                           merge_components(a, b, edge.reduced_distance)};
    sets_.unite(a, b);
    components_[std::min(a, b)] = merged;
    poller_.add_cost(64);
  }

  CondensedTree finish() && {
    // Disconnected components are clusters that split at infinite distance.
    Buffer<uint32_t> roots;
    for_each_index({0, nodes_.size()}, 4, [&](size_t b) {
      if (nodes_[b].parent == kNoNode) roots.push_back(b);
    });
    if (roots.size() > 1) {
      const uint32_t root = create_node(INFINITY);
      for_each_index({0, roots.size()}, 64, [&](size_t i) { attach_child(roots[i], root, INFINITY); });
    }

    CondensedTree tree;
    if (roots.empty()) return {{}, std::move(point_nodes_), std::move(exit_distances_)};
    Buffer<uint32_t> new_indices(nodes_.size(), 0);
    tree.nodes.push_back(roots.size() > 1 ? nodes_.back() : nodes_[roots[0]]);
    for_each_index({0, attached_nodes_.size()}, 16, [&](size_t i) {
      const uint32_t old_index = attached_nodes_[attached_nodes_.size() - 1 - i];
      ClusterNode node = nodes_[old_index];
      node.parent = new_indices[node.parent];
      // A node that is attached at its death_distance is part of its parent, not a separate cluster.
      const bool is_separate = node.death_distance < node.birth_distance;
      new_indices[old_index] = is_separate ? tree.nodes.size() : node.parent;
      if (is_separate) tree.nodes.push_back(node);
    });
    parallel_for(point_nodes_.size(), 4, [&](size_t i) {
      if (point_nodes_[i] != kNoNode) point_nodes_[i] = new_indices[point_nodes_[i]];
    });
    tree.point_nodes = std::move(point_nodes_);
    tree.exit_distances = std::move(exit_distances_);
    return tree;
  }

 private:
  // A connected component of the edges added so far. It has a node if its weight is min_weight_ or more.
  struct Component {
    double weight;
    uint32_t node;
  };

  struct ClusterNode : CondensedTree::Node {
    bool has_children = false;
  };

  // When two components merge, the one with the higher priority absorbs the other.
  enum class MergePriority { undersized, new_leaf, existing, new_split };

  MergePriority get_merge_priority(const Component& component, double reduced_distance) const {
    if (component.node == kNoNode) return MergePriority::undersized;
    const ClusterNode& node = nodes_[component.node];
    if (node.death_distance < reduced_distance) return MergePriority::existing;
    return node.has_children ? MergePriority::new_split : MergePriority::new_leaf;
  }

  // Returns the node of the union. The MergePriority of `a` must be at least that of `b`.
  uint32_t merge_components(uint32_t a, uint32_t b, double reduced_distance) {
    uint32_t node = components_[a].node;
    if (node == kNoNode) {
      std::swap(next_members_[a], next_members_[b]);
      const double weight = components_[a].weight + components_[b].weight;
      if (weight >= min_weight_)
        absorb_component(node = create_node(reduced_distance), a, weight, reduced_distance);
    } else if (components_[b].node == kNoNode) {
      absorb_component(node, b, components_[b].weight, reduced_distance);
    } else {
      if (get_merge_priority(components_[a], reduced_distance) ==
              get_merge_priority(components_[b], reduced_distance) &&
          nodes_[node].death_distance < reduced_distance)
        attach_child(components_[a].node, node = create_node(reduced_distance), reduced_distance);
      attach_child(components_[b].node, node, reduced_distance);
    }
    return node;
  }

  uint32_t create_node(double reduced_distance) {
    nodes_.push_back({{.death_distance = reduced_distance}});
    return nodes_.size() - 1;
  }

  void add_weight(ClusterNode& node, double weight, double reduced_distance) const {
    node.weight += weight;
    node.lambda_sum += weight * compute_lambda(space_, reduced_distance);
  }

  // Adds the undersized component that contains `member` to `node`.
  void absorb_component(uint32_t node, uint32_t member, double weight, double reduced_distance) {
    add_weight(nodes_[node], weight, reduced_distance);
    for (uint32_t point = member; point_nodes_[point] == kNoNode; point = next_members_[point]) {
      point_nodes_[point] = node;
      exit_distances_[point] = reduced_distance;
      poller_.add_cost(16);
    }
  }

  void attach_child(uint32_t child, uint32_t parent, double reduced_distance) {
    ClusterNode& node = nodes_[child];
    ClusterNode& parent_node = nodes_[parent];
    if (node.death_distance < reduced_distance) parent_node.has_children = true;
    node.birth_distance = reduced_distance;
    add_weight(parent_node, node.weight, reduced_distance);
    node.parent = parent;
    attached_nodes_.push_back(child);
  }

  const MetricSpace& space_;
  double min_weight_;
  DisjointSets sets_;
  // By point. A component is stored at its lowest point index, and next_members_ links the points of an
  // undersized component in a circular list.
  Buffer<Component> components_;
  Buffer<uint32_t> next_members_;
  Buffer<uint32_t> point_nodes_;
  Buffer<double> exit_distances_;
  Buffer<ClusterNode> nodes_;
  // In attachment order: children precede their parents.
  Buffer<uint32_t> attached_nodes_;
  InterruptPoller poller_;
};

}  // namespace

double compute_lambda(const MetricSpace& space, double reduced_distance) {
  return std::isinf(reduced_distance) ? 0 : 1 / space.to_distance(reduced_distance);
}

CondensedTree build_condensed_tree(InputView points, const SpanningTree& tree, double min_cluster_size,
                                   double max_point_weight) {
  const ProgressPhase phase("selecting clusters");
  CondensedTreeBuilder builder(points, tree.core_distances, min_cluster_size, max_point_weight);
  for (const Edge& edge : tree.edges) builder.add_edge(edge);
  return std::move(builder).finish();
}

}  // namespace pgc::density
