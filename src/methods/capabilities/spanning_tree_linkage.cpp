#include "methods/capabilities/spanning_tree_linkage.h"

#include <cmath>

#include "methods/capabilities/gini_index.h"
#include "runtime/disjoint_sets.h"
#include "runtime/skew_heaps.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// Weights whose sums are exact, so that clusters of three rows of weight 0.1 and of one row of weight 0.3
// tie.
Buffer<double> round_weights(const Buffer<double>& weights) {
  double min_weight = std::numeric_limits<double>::infinity();
  double max_weight = 0;
  bool is_integral = true;
  for_each_index({0, weights.size()}, 8, [&](size_t i) {
    min_weight = std::min(min_weight, weights[i]);
    max_weight = std::max(max_weight, weights[i]);
    is_integral = is_integral && weights[i] == std::floor(weights[i]);
  });
  Buffer<double> rounded = weights;
  // 720,720 is divisible by the integers up to 16, and by 100 after this multiplication.
  constexpr double kStepCount = 720'720.0 * 25;
  const double unit = std::max(min_weight, 0x1p-200 * max_weight);
  parallel_for(is_integral ? 0 : rounded.size(), 16,
               [&](size_t i) { rounded[i] = std::max(1.0, std::round(weights[i] / unit * kStepCount)); });
  return rounded;
}

// Selects the order in which the edges merge. A cluster is identified by its root in `clusters_`.
class GenieOrder {
 public:
  GenieOrder(const Buffer<double>& weights, const Buffer<Edge>& edges)
      : edges_(edges),
        clusters_(weights.size()),
        weights_(round_weights(weights)),
        heaps_(2 * edges.size(), {}),
        edge_heaps_(weights.size(), kEmptyHeap),
        is_merged_(edges.size(), false) {
    for_each_index({0, 2 * edges.size()}, 32, [&](size_t reverse_index) {
      const size_t end = 2 * edges.size() - 1 - reverse_index;
      uint32_t& heap = edge_heaps_[end % 2 == 0 ? edges[end / 2].a : edges[end / 2].b];
      heap = heaps_.merge_heaps(heap, end);
    });
    for_each_index({0, weights.size()}, 256, [&](size_t point) { add_cluster(point); });
  }

  Buffer<Edge> order_edges(double gini_threshold) && {
    Buffer<Edge> ordered(edges_.size());
    size_t shortest = 0;
    for_each_index({0, edges_.size()}, 2048, [&](size_t step) {
      for (; is_merged_[shortest]; ++shortest) poller_.add_cost(2);
      // Coincident points merge first, as duplicate rows do.
      const bool is_forced = edges_[shortest].reduced_distance > 0 && gini_.get_value() > gini_threshold;
      const size_t edge = is_forced ? pop_lightest_edge() : shortest;
      ordered[step] = {edges_[edge].a, edges_[edge].b, edges_[shortest].reduced_distance};
      merge_edge(edge);
    });
    return ordered;
  }

 private:
  struct QueuedCluster {
    double weight;
    // The shortest edge of the cluster.
    uint32_t edge;
    uint32_t root;
  };

  static bool is_later(const QueuedCluster& a, const QueuedCluster& b) {
    return a.weight != b.weight ? a.weight > b.weight : a.edge > b.edge;
  }

  void add_cluster(uint32_t root) {
    gini_.add_weight(weights_[root]);
    uint32_t& heap = edge_heaps_[root];
    while (heap != kEmptyHeap && is_merged_[heap / 2]) heap = heaps_.pop_first(heap);
    if (heap == kEmptyHeap) return;
    queue_.push_back({weights_[root], heap / 2, root});
    std::ranges::push_heap(queue_, [](const auto& a, const auto& b) { return is_later(a, b); });
  }

  size_t pop_lightest_edge() {
    for (;; poller_.add_cost(512)) {
      std::ranges::pop_heap(queue_, [](const auto& a, const auto& b) { return is_later(a, b); });
      const QueuedCluster cluster = queue_.back();
      queue_.resize(queue_.size() - 1);
      if (!is_merged_[cluster.edge] && weights_[cluster.root] == cluster.weight) return cluster.edge;
    }
  }

  void merge_edge(size_t edge) {
    is_merged_[edge] = true;
    const auto [root, other] = std::minmax({clusters_.find(edges_[edge].a), clusters_.find(edges_[edge].b)});
    clusters_.unite(root, other);
    gini_.remove_weight(weights_[root]);
    gini_.remove_weight(weights_[other]);
    weights_[root] += std::exchange(weights_[other], 0);
    edge_heaps_[root] = heaps_.merge_heaps(edge_heaps_[root], edge_heaps_[other]);
    add_cluster(root);
  }

  const Buffer<Edge>& edges_;
  DisjointSets clusters_;
  // Indexed by root; 0 for other points.
  Buffer<double> weights_;
  GiniIndex gini_;
  // Items 2 * e and 2 * e + 1 are the two ends of edge e.
  SkewHeaps<std::less<>> heaps_;
  // Indexed by root.
  Buffer<uint32_t> edge_heaps_;
  Buffer<bool> is_merged_;
  // A binary heap, which includes clusters that have since merged.
  Buffer<QueuedCluster> queue_;
  InterruptPoller poller_;
};

MergeTree merge_edges_in_order(InputView points, const Buffer<Edge>& edges) {
  DisjointSets clusters(points.size());
  // Indexed by root.
  Buffer<uint32_t> nodes = make_index_range(points.size());
  MergeTree tree;
  tree.merges.reserve(points.size() - 1);
  for_each_index({0, edges.size()}, 256, [&](size_t step) {
    const uint32_t a = clusters.find(edges[step].a);
    const uint32_t b = clusters.find(edges[step].b);
    tree.merges.push_back({nodes[a], nodes[b], points.space.to_distance(edges[step].reduced_distance)});
    clusters.unite(a, b);
    nodes[std::min(a, b)] = points.size() + step;
  });
  merge_disconnected_components(tree, points.size());
  return tree;
}

}  // namespace

MergeTree build_genie_tree(InputView points, const SpanningTree& spanning_tree, double gini_threshold) {
  if (gini_threshold >= 1) return merge_edges_in_order(points, spanning_tree.edges);
  const ProgressPhase phase("merging clusters");
  const Buffer<Edge> edges = GenieOrder(points.weights, spanning_tree.edges).order_edges(gini_threshold);
  return merge_edges_in_order(points, edges);
}

void merge_disconnected_components(MergeTree& tree, size_t point_count) {
  if (tree.merges.size() + 1 == point_count) return;
  // 0 for a node that has merged.
  Buffer<uint32_t> sizes(point_count + tree.merges.size(), 1);
  for_each_index({0, tree.merges.size()}, 32, [&](size_t step) {
    sizes[point_count + step] =
        std::exchange(sizes[tree.merges[step].left], 0) + std::exchange(sizes[tree.merges[step].right], 0);
  });
  Buffer<uint64_t> components;
  for_each_index({0, sizes.size()}, 2, [&](size_t node) {
    if (sizes[node] > 0) components.push_back(pack_sort_key(sizes[node], node));
  });
  sort_keys(components);
  uint32_t merged = get_sort_index(components[0]);
  for_each_index({1, components.size()}, 8, [&](size_t i) {
    tree.merges.push_back({merged, get_sort_index(components[i]), std::numeric_limits<double>::infinity()});
    merged = point_count + tree.merges.size() - 1;
  });
}

}  // namespace pgc
