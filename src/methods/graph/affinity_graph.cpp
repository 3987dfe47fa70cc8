#include "methods/graph/affinity_graph.h"

#include <cmath>
#include <functional>

#include "runtime/disjoint_sets.h"
#include "runtime/parallel.h"

namespace pgc::graph {
namespace {

// Row weights and similarities are relative to their maximum and at least this, so that their products stay
// within the range of a float.
constexpr double kMinRelativeValue = 1e-12;

template <class GetValue>
double compute_maximum(size_t count, const GetValue& get_value) {
  double maximum = 0;
  for_each_index({0, count}, 4, [&](size_t i) { maximum = std::max(maximum, get_value(i)); });
  return maximum;
}

// The weight of a row without duplicates. Among very few points, weights count as rows.
double compute_unit_weight(std::span<const double> weights) {
  constexpr size_t kMinPointCount = 20;
  constexpr size_t kSampleSize = 4096;
  Buffer<double> sample(weights.first(std::min(weights.size(), kSampleSize)));
  double* median = sample.begin() + (sample.size() - 1) / 2;
  std::ranges::nth_element(sample, median);
  return weights.size() < kMinPointCount ? std::min(1.0, *median) : *median;
}

class AffinityBuilder {
 public:
  AffinityBuilder(InputView points, const NeighborGraph& neighbors, const AffinityOptions& options)
      : points_(points),
        neighbors_(neighbors),
        options_(options),
        max_weight_(compute_maximum(points.size(), [&](size_t i) { return points.weights[i]; })),
        point_cost_(64 + 32 * std::min(options.neighbor_count, neighbors.neighbors.size() / points.size())) {}

  AffinityGraph build() && {
    order_nodes();
    is_similarity() ? compute_similarity_edges() : compute_distance_edges();
    symmetrize_edges();
    compute_volumes();
    if (!points_.is_precomputed() && !points_.space.accepts_missing_values()) merge_coincident_nodes();
    sum_node_weights();
    return std::move(graph_);
  }

 private:
  bool is_similarity() const { return options_.edge_weight == EdgeWeight::similarity; }
  double get_row_weight(size_t node) const {
    return std::max(kMinRelativeValue, points_.weights[graph_.point_indices[node]] / max_weight_);
  }

  // The entries of `neighbors_` with the smallest distances, or the largest positive similarities.
  IndexRange select_entries(size_t point) const {
    const IndexRange all = neighbors_.get_edge_range(point);
    if (!is_similarity()) return {all.begin, all.begin + std::min(all.size(), options_.neighbor_count)};
    const std::span<const double> values = neighbors_.get_reduced_distances(point);
    const auto positive_count = static_cast<size_t>(values.end() - std::ranges::upper_bound(values, 0.0));
    return {all.end - std::min(positive_count, options_.neighbor_count), all.end};
  }

  // Also sets the neighbors of the directed edges.
  void order_nodes() {
    constexpr uint32_t kUnvisited = UINT32_MAX;
    Buffer<uint32_t>& node_indices = graph_.node_indices;
    node_indices.assign(points_.size(), kUnvisited);
    Buffer<uint32_t>& queue = graph_.point_indices;
    queue.reserve(points_.size());
    const auto visit_point = [&](uint32_t point) {
      if (node_indices[point] == kUnvisited) {
        node_indices[point] = queue.size();
        queue.push_back(point);
      }
      return node_indices[point];
    };
    directed_.offsets.reserve(points_.size() + 1);
    uint32_t next_root = 0;
    for_each_index({0, points_.size()}, point_cost_, [&](size_t node) {
      while (node == queue.size()) visit_point(next_root++);
      __builtin_prefetch(&neighbors_.offsets[queue[std::min(node + 16, queue.size() - 1)]]);
      const std::span<const uint32_t> next =
          neighbors_.get_neighbors(queue[std::min(node + 8, queue.size() - 1)]);
      if (!next.empty()) {
        __builtin_prefetch(&next.front());
        __builtin_prefetch(&next.back());
      }
      const IndexRange entries = select_entries(queue[node]);
      WeightedEdge* output = directed_.edges.append_uninitialized(entries.size());
      for (size_t e = entries.begin; e < entries.end; ++e)
        *output++ = {visit_point(neighbors_.neighbors[e]), 0};
      directed_.offsets.push_back(directed_.edges.size());
    });
  }

  // Calls body(edge, value) for each directed edge of `node`, with its distance or similarity.
  template <class Body>
  void for_each_directed_edge(size_t node, const Body& body) {
    const IndexRange entries = select_entries(graph_.point_indices[node]);
    WeightedEdge* edge = directed_.edges.data() + directed_.offsets[node];
    // On a sphere this is the chord, because a cosine distance is already a square.
    const bool takes_root = points_.space.is_on_sphere();
    for (size_t e = entries.begin; e < entries.end; ++e) {
      const double reduced = neighbors_.reduced_distances[e];
      body(*edge++, takes_root ? std::sqrt(reduced) : points_.space.to_distance(reduced));
    }
  }

  void compute_similarity_edges() {
    const Buffer<double>& values = neighbors_.reduced_distances;
    const double maximum = compute_maximum(values.size(), [&](size_t e) { return values[e]; });
    parallel_for(points_.size(), point_cost_, [&](size_t node) {
      for_each_directed_edge(node, [&](WeightedEdge& edge, double similarity) {
        edge.weight =
            static_cast<float>(get_row_weight(node) * std::max(kMinRelativeValue, similarity / maximum));
      });
    });
  }

  void compute_distance_edges() {
    Buffer<double> scales(points_.size());
    // In D dimensions, the mean distance to the neighbors is about D / (D + 1) times the maximum.
    const double ratio_sum = parallel_sum(points_.size(), point_cost_, [&](size_t node) {
      const double fraction = 1 / static_cast<double>(directed_.get_edges(node).size());
      double scale = 0;
      double max_distance = 0;
      for_each_directed_edge(node, [&](WeightedEdge&, double distance) {
        scale += fraction * distance;
        max_distance = distance;
      });
      scales[node] = scale;
      return scale > 0 ? scale / max_distance : 1;
    });
    constexpr double kDecayTimesDimension = 7;
    const double decay =
        std::clamp(kDecayTimesDimension * (static_cast<double>(points_.size()) / ratio_sum - 1), kMinDecay,
                   options_.kernel.max_decay);
    parallel_for(points_.size(), 2 * point_cost_, [&](size_t node) {
      const double row_weight = get_row_weight(node);
      for_each_directed_edge(node, [&](WeightedEdge& edge, double distance) {
        const double exponent =
            distance == 0 ? 0 : decay * (distance / scales[node]) * (distance / scales[edge.neighbor]);
        const float affinity = std::exp(static_cast<float>(-std::fmin(exponent, 80.0)));
        edge.weight =
            static_cast<float>(row_weight * std::max<double>(affinity, options_.kernel.min_affinity));
      });
    });
  }

  // Adds the transpose to the directed edges.
  void symmetrize_edges() {
    const size_t node_count = points_.size();
    Buffer<size_t>& offsets = graph_.offsets;
    offsets.assign(node_count + 1, 0);
    for_each_index({0, directed_.edges.size()}, 8, [&](size_t e) { ++offsets[directed_.edges[e].neighbor]; });
    for_each_index({0, node_count}, 2, [&](size_t node) { offsets[node + 1] += offsets[node]; });
    Buffer<WeightedEdge> reversed(directed_.edges.size());
    for_each_index({0, node_count}, point_cost_, [&](size_t node) {
      for (const WeightedEdge& edge : directed_.get_edges(node))
        reversed[--offsets[edge.neighbor]] = {static_cast<uint32_t>(node), edge.weight};
    });

    SparseAccumulator weights(node_count);
    for_each_index({0, node_count}, point_cost_, [&](size_t node) {
      weights.add_edges(directed_.get_edges(node), std::identity());
      weights.add_edges({reversed.data() + offsets[node], offsets[node + 1] - offsets[node]},
                        std::identity());
      offsets[node] = graph_.edges.size();
      weights.drain_sums([&](uint32_t neighbor, double weight) {
        graph_.edges.push_back({neighbor, static_cast<float>(weight)});
      });
    });
    offsets[node_count] = graph_.edges.size();
  }

  // The duplicates of a row are its neighbors at distance 0, which form a self-loop.
  void compute_volumes() {
    const double unit_weight =
        std::max(kMinRelativeValue, compute_unit_weight(points_.weights) / max_weight_);
    graph_.volumes.resize(points_.size());
    parallel_for(points_.size(), graph_.estimate_node_cost(), [&](size_t node) {
      double volume = 2 * std::max(0.0, get_row_weight(node) - unit_weight);
      for (const WeightedEdge& edge : graph_.get_edges(node)) volume += edge.weight;
      graph_.volumes[node] = volume;
    });
  }

  // Distinct rows can be equal points, as parallel vectors are under the cosine metric.
  void merge_coincident_nodes() {
    DisjointSets sets(points_.size());
    const double merge_count = parallel_sum(points_.size(), 32, [&](size_t point) {
      const IndexRange entries = select_entries(point);
      size_t count = 0;
      for (size_t e = entries.begin; e < entries.end && neighbors_.reduced_distances[e] == 0; ++e)
        count += static_cast<size_t>(
            sets.unite(graph_.node_indices[point], graph_.node_indices[neighbors_.neighbors[e]]));
      return static_cast<double>(count);
    });
    if (merge_count == 0) return;
    Buffer<int32_t> roots(points_.size());
    parallel_for(roots.size(), 16, [&](size_t node) { roots[node] = static_cast<int32_t>(sets.find(node)); });
    const NodePartition groups = renumber_labels(std::move(roots));
    static_cast<WeightedGraph&>(graph_) = contract_graph(graph_, groups);
    graph_.point_indices.resize(groups.group_count);
    for_each_index({0, points_.size()}, 32, [&](size_t point) {
      graph_.node_indices[point] = groups.labels[graph_.node_indices[point]];
      graph_.point_indices[graph_.node_indices[point]] = point;
    });
  }

  void sum_node_weights() {
    graph_.node_weights.assign(graph_.size(), 0.0);
    for_each_index({0, points_.size()}, 16, [&](size_t point) {
      graph_.node_weights[graph_.node_indices[point]] += points_.weights[point];
    });
  }

  InputView points_;
  const NeighborGraph& neighbors_;
  const AffinityOptions& options_;
  double max_weight_;
  size_t point_cost_;
  // Without volumes.
  WeightedGraph directed_;
  AffinityGraph graph_;
};

}  // namespace

Buffer<int32_t> AffinityGraph::to_point_order(std::span<const int32_t> node_labels) const {
  Buffer<int32_t> labels(node_indices.size());
  parallel_for(labels.size(), 8, [&](size_t point) { labels[point] = node_labels[node_indices[point]]; });
  return labels;
}

Buffer<int32_t> AffinityGraph::to_node_order(std::span<const int32_t> point_labels) const {
  Buffer<int32_t> labels(size());
  parallel_for(size(), 8, [&](size_t node) { labels[node] = point_labels[point_indices[node]]; });
  return labels;
}

AffinityGraph build_affinity_graph(InputView points, const NeighborGraph& neighbors,
                                   const AffinityOptions& options) {
  return AffinityBuilder(points, neighbors, options).build();
}

}  // namespace pgc::graph
