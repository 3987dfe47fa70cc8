// The nodes are the clusters and a sink, to which each cluster sends a weight within its bounds. An arc moves
// one point to another cluster. At first only the arcs of points near a boundary are listed, and each cluster
// has a lower bound for the others. A shortest-path search that reaches this bound expands the cluster, which
// then lists the cheapest arcs to each target on demand.
#include "methods/kmeans/constrained/transport_solver.h"

#include <cmath>
#include <limits>
#include <tuple>
#include <vector>

#include "neighbors/center_index.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

class TransportSolver {
 public:
  TransportSolver(const Points& points, const Matrix& centers, std::span<const SizeBounds> bounds,
                  std::span<const double> prices, std::span<int32_t> labels)
      : points_(points),
        centers_(centers),
        bounds_(bounds),
        labels_(labels),
        sink_(static_cast<int32_t>(centers.row_count())),
        index_(centers, points.space),
        costs_(MetricSpace::get_padded_count(centers.row_count())),
        prices_(prices) {
    prices_.push_back(0);
  }

  Buffer<PointFraction> solve(std::span<double> prices) && {
    if (initialize_flow()) {
      distances_.assign(prices_.size(), kInfinity);
      parents_.resize(prices_.size());
      for (int32_t source = 0; source <= sink_; ++source) {
        while (excesses_[source] > bounds_[0].tolerance) drain_excess(source);
      }
    }
    for (int32_t c = 0; c < sink_; ++c) prices[c] = prices_[c] - prices_[sink_];
    Buffer<PointFraction> fractions;
    for (const ClusterNode& node : nodes_) fractions.append(node.fractions);
    sort_by(fractions, 8, [](const PointFraction& a, const PointFraction& b) {
      return std::tie(a.weight, a.point_index, a.cluster) < std::tie(b.weight, b.point_index, b.cluster);
    });
    for (const PointFraction& fraction : fractions) labels_[fraction.point_index] = fraction.cluster;
    return fractions;
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  // `cost` is the increase per unit of weight, without prices.
  struct Arc {
    double cost;
    uint32_t point_index;
    int32_t target;

    auto operator<=>(const Arc&) const = default;
  };
  // A min-heap of the arcs between two clusters. Those of points that have left are removed lazily.
  struct Edge {
    int32_t target;
    // At most the cost of each listed arc.
    double min_cost = -kInfinity;
    Buffer<Arc> arcs = {};
    // Only in an expanded node: at most the cost of each unlisted arc, and the size of the last listing.
    double max_cost = kInfinity;
    size_t fill_size = 0;
  };
  struct Member {
    uint32_t point_index;
    double cost = 0;
  };
  struct ClusterNode {
    std::vector<Edge> edges;
    Buffer<PointFraction> fractions;
    // At most the cost plus the target's price of each unlisted arc; in an expanded node, of those without an
    // edge. It stays valid because prices only rise.
    double unlisted_bound = 0;
    // Empty unless the node is expanded. At most the cost of each arc to a target, or infinite if it has an
    // edge.
    Buffer<double> target_bounds;
    // Only in an expanded node. Includes points that have left, and may repeat a point.
    Buffer<Member> members;
  };
  struct QueueEntry {
    double distance;
    int32_t node;
    // Stands for the unlisted arcs of `node`.
    bool is_unlisted;

    auto operator<=>(const QueueEntry& other) const {
      return std::tie(distance, is_unlisted, node) <=>
             std::tie(other.distance, other.is_unlisted, other.node);
    }
  };

  // Assigns the points by the initial prices. Returns false if that is optimal.
  bool initialize_flow() {
    index_.set_prices(std::span(prices_).first(sink_));
    Buffer<double> margins(points_.size());
    excesses_ = parallel_sums(points_.size(), index_.estimate_query_cost() + 16, prices_.size(),
                              [&](IndexRange block, double* sizes) {
                                for (size_t i = block.begin; i < block.end; ++i) {
                                  const NearestTwo nearest = index_.find_nearest(points_[i]);
                                  labels_[i] = nearest.index;
                                  margins[i] = nearest.second_cost - nearest.cost;
                                  sizes[nearest.index] += points_.weights[i];
                                }
                              });
    index_.set_prices({});
    double total_weight = 0;
    double imbalance = 0;
    for (int32_t c = 0; c < sink_; ++c) {
      total_weight += excesses_[c];
      sink_flows_.push_back(prices_[c] > 0 ? bounds_[c].upper
                            : prices_[c] < 0
                                ? bounds_[c].lower
                                : std::min(std::max(excesses_[c], bounds_[c].lower), bounds_[c].upper));
      excesses_[c] -= sink_flows_[c];
      excesses_[sink_] -= excesses_[c];
      imbalance += std::abs(excesses_[c]);
    }
    if (imbalance <= bounds_[0].tolerance) return false;
    list_boundary_arcs(margins, std::min(0.5, 1.0 / 128 + 4 * imbalance / total_weight));
    return true;
  }

  // Lists the arcs of about `fraction` of the points.
  void list_boundary_arcs(const Buffer<double>& margins, double fraction) {
    Buffer<double> sample;
    sample.append({margins.data(), std::min<size_t>(margins.size(), 1024)});
    const auto rank = static_cast<size_t>(fraction * static_cast<double>(sample.size()));
    std::ranges::nth_element(sample, sample.begin() + rank);
    const double max_margin = sample[rank];
    nodes_.resize(sink_);
    for (int32_t c = 0; c < sink_; ++c) nodes_[c].unlisted_bound = prices_[c] + max_margin;

    const size_t cost_per_point =
        2 + static_cast<size_t>(fraction * static_cast<double>(estimate_listing_cost()));
    const ChunkPartition chunks(points_.size(), cost_per_point);
    std::vector<Buffer<Arc>> chunk_arcs(chunks.size());
    run_parallel_tasks(chunks.size(), [&](size_t chunk) {
      Buffer<double> costs(costs_.size());
      InterruptPoller poller;
      for_each_index(chunks[chunk], 2, [&](size_t i) {
        if (margins[i] > max_margin) return;
        poller.add_cost(estimate_listing_cost());
        append_arcs(i, labels_[i], nodes_[labels_[i]].unlisted_bound, costs, chunk_arcs[chunk]);
      });
    });
    for (const Buffer<Arc>& arcs : chunk_arcs) {
      for (const Arc& arc : arcs) insert_arc(labels_[arc.point_index], arc);
    }
  }

  size_t estimate_listing_cost() const { return index_.estimate_query_cost() + 2 * costs_.size(); }

  // Appends the point's arcs from `cluster` whose priced cost is at most `bound`. `costs` is scratch space.
  void append_arcs(uint32_t point_index, int32_t cluster, double bound, Buffer<double>& costs,
                   Buffer<Arc>& arcs) const {
    index_.compute_costs(points_[point_index], costs.data());
    const double own_cost = costs[cluster];
    for (int32_t target = 0; target < sink_; ++target) {
      const double cost = costs[target] - own_cost;
      if (cost + prices_[target] <= bound && target != cluster) arcs.push_back({cost, point_index, target});
    }
  }

  void insert_arc(int32_t cluster, const Arc& arc) {
    std::vector<Edge>& edges = nodes_[cluster].edges;
    poller_.add_cost(64 + edges.size());
    auto edge = std::ranges::find(edges, arc.target, &Edge::target);
    if (edge == edges.end()) edge = edges.insert(edge, {arc.target});
    push_arc(*edge, arc);
  }

  static void push_arc(Edge& edge, const Arc& arc) {
    edge.min_cost = std::min(edge.min_cost, arc.cost);
    edge.arcs.push_back(arc);
    std::ranges::push_heap(edge.arcs, std::greater());
  }

  // Replaces the arcs of `cluster` with a bound for each target, which does not depend on the prices.
  void expand_node(int32_t cluster) {
    ClusterNode& node = nodes_[cluster];
    for_each_index({0, points_.size()}, 2, [&](size_t i) {
      if (labels_[i] == cluster) node.members.push_back({static_cast<uint32_t>(i)});
    });
    for (const PointFraction& fraction : node.fractions) node.members.push_back({fraction.point_index});
    node.edges.clear();
    node.target_bounds.assign(sink_, kInfinity);
    double* bounds = node.target_bounds.data();
    const double* costs = costs_.data();
    const size_t target_count = sink_;
    for (auto& [i, member_cost] : node.members) {
      poller_.add_cost(estimate_listing_cost());
      index_.compute_costs(points_[i], costs_.data());
      const double own_cost = member_cost = costs[cluster];
      for (size_t target = 0; target < target_count; ++target)
        bounds[target] = std::min(bounds[target], costs[target] - own_cost);
    }
    bounds[cluster] = kInfinity;
  }

  // Lists the cheapest arcs of an edge of an expanded node, more of them in each call.
  void fill_edge(int32_t cluster, Edge& edge) {
    const Buffer<Member>& members = nodes_[cluster].members;
    new_arcs_.clear();
    for (const auto& [i, own_cost] : members) {
      poller_.add_cost(64 + 2 * points_.dims());
      if (get_assigned_weight(i, cluster) == 0) continue;
      new_arcs_.push_back(
          {index_.compute_cost(points_[i], edge.target, centers_) - own_cost, i, edge.target});
    }
    edge.fill_size = std::max(2 * edge.fill_size, 8 + members.size() / 32);
    edge.max_cost = kInfinity;
    if (new_arcs_.size() > edge.fill_size) {
      std::ranges::nth_element(new_arcs_, new_arcs_.begin() + edge.fill_size, std::less());
      edge.max_cost = new_arcs_[edge.fill_size].cost;
      new_arcs_.resize(edge.fill_size);
    }
    edge.arcs = new_arcs_;
    std::ranges::make_heap(edge.arcs, std::greater());
  }

  // Called when a search reaches the `unlisted_bound` of `cluster`. Raises that bound or adds an edge.
  void extend_node(int32_t cluster) {
    ClusterNode& node = nodes_[cluster];
    const double reached_bound = std::exchange(node.unlisted_bound, kInfinity);
    if (node.target_bounds.empty()) expand_node(cluster);
    poller_.add_cost(4 * node.target_bounds.size());
    for (int32_t target = 0; target < sink_; ++target) {
      const double bound = node.target_bounds[target] + prices_[target];
      if (bound > reached_bound || bound == kInfinity) {
        node.unlisted_bound = std::min(node.unlisted_bound, bound);
        continue;
      }
      node.target_bounds[target] = kInfinity;
      fill_edge(cluster, node.edges.emplace_back(target));
    }
  }

  // Lists the arcs of a point that has moved to `cluster`.
  void add_member(uint32_t point_index, int32_t cluster) {
    ClusterNode& node = nodes_[cluster];
    poller_.add_cost(2 * estimate_listing_cost());
    if (node.target_bounds.empty()) {
      new_arcs_.clear();
      append_arcs(point_index, cluster, node.unlisted_bound, costs_, new_arcs_);
      for (const Arc& arc : new_arcs_) insert_arc(cluster, arc);
      return;
    }
    index_.compute_costs(points_[point_index], costs_.data());
    const double own_cost = std::exchange(costs_[cluster], kInfinity);
    node.members.push_back({point_index, own_cost});
    for (Edge& edge : node.edges) {
      const double cost = std::exchange(costs_[edge.target], kInfinity) - own_cost;
      if (cost <= edge.max_cost) push_arc(edge, {cost, point_index, edge.target});
    }
    for (int32_t target = 0; target < sink_; ++target) {
      const double cost = costs_[target] - own_cost;
      if (cost >= node.target_bounds[target]) continue;
      node.target_bounds[target] = cost;
      node.unlisted_bound = std::min(node.unlisted_bound, cost + prices_[target]);
    }
  }

  // The end of the cluster's fractions if the point has none there.
  PointFraction* find_fraction(uint32_t point_index, int32_t cluster) {
    return std::ranges::find(nodes_[cluster].fractions, point_index, &PointFraction::point_index);
  }

  double get_assigned_weight(uint32_t point_index, int32_t cluster) {
    if (labels_[point_index] >= 0) return labels_[point_index] == cluster ? points_.weights[point_index] : 0;
    const PointFraction* fraction = find_fraction(point_index, cluster);
    return fraction != nodes_[cluster].fractions.end() ? fraction->weight : 0;
  }

  // Makes `min_cost` exact, and the first arc that of a point in `cluster`.
  void update_min_cost(int32_t cluster, Edge& edge) {
    while (!edge.arcs.empty() && get_assigned_weight(edge.arcs[0].point_index, cluster) == 0) {
      poller_.add_cost(64);
      std::pop_heap(edge.arcs.begin(), edge.arcs.end(), std::greater());
      edge.arcs.resize(edge.arcs.size() - 1);
    }
    if (edge.arcs.empty() && edge.max_cost < kInfinity) fill_edge(cluster, edge);
    edge.min_cost = edge.arcs.empty() ? kInfinity : edge.arcs[0].cost;
  }

  void move_weight(uint32_t point_index, int32_t source, int32_t target, double weight) {
    int32_t& label = labels_[point_index];
    const bool is_new_member = get_assigned_weight(point_index, target) == 0;
    if (label == source && weight == points_.weights[point_index]) {
      label = target;
    } else {
      if (label == source) {
        nodes_[source].fractions.push_back({point_index, source, points_.weights[point_index]});
        label = -1;
      }
      if (is_new_member) {
        nodes_[target].fractions.push_back({point_index, target, 0});
        --label;
      }
      find_fraction(point_index, target)->weight += weight;
      double& remainder = find_fraction(point_index, source)->weight;
      remainder -= weight;
      if (remainder <= 0) {
        remove_fraction(point_index, source);
        ++label;
      }
      if (label == -1) {
        remove_fraction(point_index, target);
        label = target;
      }
    }
    if (is_new_member) add_member(point_index, target);
  }

  void remove_fraction(uint32_t point_index, int32_t cluster) {
    Buffer<PointFraction>& fractions = nodes_[cluster].fractions;
    *find_fraction(point_index, cluster) = fractions.back();
    fractions.resize(fractions.size() - 1);
  }

  // Of an edge to or from the sink.
  double get_sink_capacity(int32_t source, int32_t target) const {
    return target == sink_ ? bounds_[source].upper - sink_flows_[source]
                           : sink_flows_[target] - bounds_[target].lower;
  }

  void enqueue_entry(const QueueEntry& entry) {
    queue_.push_back(entry);
    std::push_heap(queue_.begin(), queue_.end(), std::greater());
  }

  double compute_path_length(int32_t source, int32_t target, double cost) const {
    // Rounding can make a reduced cost negative.
    return distances_[source] + std::max(0.0, cost + prices_[target] - prices_[source]);
  }

  bool is_shorter_path(int32_t target, double distance) const {
    return distance < std::min(distances_[target], deficit_distance_);
  }

  void relax_edge(int32_t source, int32_t target, double cost) {
    const double distance = compute_path_length(source, target, cost);
    if (!is_shorter_path(target, distance)) return;
    if (excesses_[target] < 0) deficit_distance_ = distance;
    if (distances_[target] == kInfinity) reached_nodes_.push_back(target);
    distances_[target] = distance;
    parents_[target] = source;
    enqueue_entry({distance, target, false});
  }

  void scan_node(int32_t node) {
    if (node == sink_) {
      poller_.add_cost(8 * sink_flows_.size());
      for (int32_t c = 0; c < sink_; ++c) {
        if (get_sink_capacity(sink_, c) > 0) relax_edge(sink_, c, 0);
      }
      return;
    }
    poller_.add_cost(64 + 16 * nodes_[node].edges.size());
    if (get_sink_capacity(node, sink_) > 0) relax_edge(node, sink_, 0);
    for (Edge& edge : nodes_[node].edges) {
      if (!is_shorter_path(edge.target, compute_path_length(node, edge.target, edge.min_cost))) continue;
      update_min_cost(node, edge);
      relax_edge(node, edge.target, edge.min_cost);
    }
    const double distance = distances_[node] + std::max(0.0, nodes_[node].unlisted_bound - prices_[node]);
    if (distance < deficit_distance_) enqueue_entry({distance, node, true});
  }

  // Dijkstra's algorithm, up to the nearest node with a deficit. Raises the prices so that the path to it has
  // reduced cost 0.
  std::optional<int32_t> find_nearest_deficit(int32_t source) {
    for (const int32_t node : reached_nodes_) distances_[node] = kInfinity;
    reached_nodes_.assign(1, source);
    distances_[source] = 0;
    deficit_distance_ = kInfinity;
    queue_.assign(1, {0, source, false});
    while (!queue_.empty()) {
      std::pop_heap(queue_.begin(), queue_.end(), std::greater());
      const QueueEntry entry = queue_.back();
      queue_.resize(queue_.size() - 1);
      if (entry.is_unlisted) {
        extend_node(entry.node);
      } else if (entry.distance > distances_[entry.node]) {
        continue;
      } else if (excesses_[entry.node] < 0) {
        for (const int32_t node : reached_nodes_)
          prices_[node] += std::max(0.0, entry.distance - distances_[node]);
        return entry.node;
      }
      scan_node(entry.node);
    }
    return std::nullopt;
  }

  // Sends part of the excess of `source` along a shortest path.
  void drain_excess(int32_t source) {
    const std::optional<int32_t> deficit = find_nearest_deficit(source);
    if (!deficit) {
      // The bounds admit the total weight, so this excess is a rounding error.
      excesses_[source] = 0;
      return;
    }
    double weight = std::min(excesses_[source], -excesses_[*deficit]);
    path_points_.clear();
    for (int32_t node = *deficit; node != source; node = parents_[node]) {
      const int32_t parent = parents_[node];
      if (node == sink_ || parent == sink_) {
        weight = std::min(weight, get_sink_capacity(parent, node));
        continue;
      }
      const auto edge = std::ranges::find(nodes_[parent].edges, node, &Edge::target);
      // expand_node() can drop an arc that is within rounding error of its bound.
      if (edge == nodes_[parent].edges.end() || edge->arcs.empty()) return;
      path_points_.push_back(edge->arcs[0].point_index);
      weight = std::min(weight, get_assigned_weight(path_points_.back(), parent));
    }
    const uint32_t* point_index = path_points_.begin();
    for (int32_t node = *deficit; node != source; node = parents_[node]) {
      const int32_t parent = parents_[node];
      if (node != sink_ && parent != sink_) {
        move_weight(*point_index++, parent, node, weight);
      } else if (const bool is_saturated = weight == get_sink_capacity(parent, node); node == sink_) {
        sink_flows_[parent] = is_saturated ? bounds_[parent].upper : sink_flows_[parent] + weight;
      } else {
        sink_flows_[node] = is_saturated ? bounds_[node].lower : sink_flows_[node] - weight;
      }
    }
    excesses_[source] -= weight;
    excesses_[*deficit] += weight;
  }

  const Points& points_;
  const Matrix& centers_;
  std::span<const SizeBounds> bounds_;
  // The label of a split point is its number of fractions, negated.
  std::span<int32_t> labels_;
  // The sink's index, which is the cluster count.
  int32_t sink_;
  CenterIndex index_;
  Buffer<double> costs_;
  // These two are indexed by node. An excess is the weight that enters a node minus the weight that leaves.
  Buffer<double> prices_;
  Buffer<double> excesses_;
  Buffer<double> sink_flows_;
  std::vector<ClusterNode> nodes_;

  Buffer<double> distances_;
  // Of the nearest node with a deficit that the search has reached.
  double deficit_distance_ = kInfinity;
  Buffer<int32_t> parents_;
  Buffer<int32_t> reached_nodes_;
  Buffer<QueueEntry> queue_;
  Buffer<uint32_t> path_points_;
  Buffer<Arc> new_arcs_;
  InterruptPoller poller_;
};

}  // namespace

Buffer<PointFraction> solve_transport(const Points& points, const Matrix& centers,
                                      std::span<const SizeBounds> bounds, std::span<double> prices,
                                      std::span<int32_t> labels) {
  return TransportSolver(points, centers, bounds, prices, labels).solve(prices);
}

}  // namespace pgc::kmeans
