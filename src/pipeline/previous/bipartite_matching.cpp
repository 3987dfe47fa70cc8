#include "pipeline/previous/bipartite_matching.h"

#include <functional>
#include <limits>

namespace pgc {
namespace {

// An edge costs minus its weight, and each left vertex has a zero-cost dummy right vertex that represents
// being unmatched. Dijkstra's search ends at the first unmatched right vertex, so it rarely leaves the
// neighborhood of its start.
class MatchingSolver {
 public:
  MatchingSolver(std::span<const MatchingEdge> edges, size_t left_count, size_t right_count)
      : edges_(edges),
        right_count_(right_count),
        edge_offsets_(left_count + 1, 0),
        matched_edges_(left_count, kUnmatched),
        vertices_(right_count + left_count, RightVertex()) {
    for_each_index({0, edges.size()}, 4, [&](size_t i) { ++edge_offsets_[edges[i].left + 1]; });
    for_each_index({0, left_count}, 2, [&](size_t left) { edge_offsets_[left + 1] += edge_offsets_[left]; });
  }

  Buffer<int32_t> solve() && {
    for (uint32_t left = 0; left < matched_edges_.size(); ++left) augment(left);
    return std::move(matched_edges_);
  }

 private:
  static constexpr double kInfiniteDistance = std::numeric_limits<double>::infinity();

  struct RightVertex {
    double potential = 0;
    int32_t matched_left = kUnmatched;
    // The state of the current shortest-path search.
    double distance = kInfiniteDistance;
    uint32_t predecessor = 0;
    int32_t edge = kUnmatched;
    bool is_finalized = false;
  };
  struct QueueEntry {
    double distance;
    uint32_t right;
    auto operator<=>(const QueueEntry&) const = default;
  };

  double get_cost(int32_t edge) const { return edge == kUnmatched ? 0 : -edges_[edge].weight; }
  size_t get_right_vertex(uint32_t left, int32_t edge) const {
    return edge == kUnmatched ? right_count_ + left : edges_[edge].right;
  }

  void relax_edge(uint32_t left, int32_t edge, double distance) {
    poller_.add_cost(64);
    const auto index = static_cast<uint32_t>(get_right_vertex(left, edge));
    RightVertex& right = vertices_[index];
    distance += get_cost(edge) + right.potential;
    if (right.is_finalized || distance >= right.distance) return;
    if (right.distance == kInfiniteDistance) visited_.push_back(index);
    right.distance = distance;
    right.predecessor = left;
    right.edge = edge;
    queue_.push_back({distance, index});
    std::push_heap(queue_.begin(), queue_.end(), std::greater());
  }

  void relax_edges(uint32_t left, double distance) {
    for (uint32_t edge = edge_offsets_[left]; edge < edge_offsets_[left + 1]; ++edge)
      relax_edge(left, static_cast<int32_t>(edge), distance);
    relax_edge(left, kUnmatched, distance);
  }

  size_t find_nearest_unmatched(uint32_t start) {
    relax_edges(start, 0);
    while (true) {
      std::pop_heap(queue_.begin(), queue_.end(), std::greater());
      const uint32_t index = queue_.back().right;
      queue_.resize(queue_.size() - 1);
      RightVertex& right = vertices_[index];
      if (std::exchange(right.is_finalized, true)) continue;
      if (right.matched_left == kUnmatched) return index;
      relax_edges(right.matched_left,
                  right.distance - get_cost(matched_edges_[right.matched_left]) - right.potential);
    }
  }

  void augment(uint32_t start) {
    size_t index = find_nearest_unmatched(start);
    const double path_length = vertices_[index].distance;
    while (true) {
      RightVertex& right = vertices_[index];
      right.matched_left = static_cast<int32_t>(right.predecessor);
      index =
          get_right_vertex(right.predecessor, std::exchange(matched_edges_[right.predecessor], right.edge));
      if (right.predecessor == start) break;
    }
    for (const uint32_t visited_index : visited_) {
      RightVertex& right = vertices_[visited_index];
      if (right.is_finalized) right.potential += path_length - right.distance;
      right.distance = kInfiniteDistance;
      right.is_finalized = false;
    }
    visited_.clear();
    queue_.clear();
  }

  std::span<const MatchingEdge> edges_;
  size_t right_count_;
  Buffer<uint32_t> edge_offsets_;
  Buffer<int32_t> matched_edges_;
  Buffer<RightVertex> vertices_;
  Buffer<uint32_t> visited_;
  Buffer<QueueEntry> queue_;
  InterruptPoller poller_;
};

}  // namespace

Buffer<int32_t> find_max_weight_matching(std::span<const MatchingEdge> edges, size_t left_count,
                                         size_t right_count) {
  return MatchingSolver(edges, left_count, right_count).solve();
}

}  // namespace pgc
