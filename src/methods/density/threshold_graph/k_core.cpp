#include "methods/density/threshold_graph/k_core.h"

#include "methods/density/range_search_tree.h"
#include "methods/method.h"
#include "neighbors/core_distances.h"
#include "neighbors/precomputed_neighbors.h"

namespace pgc::density {
namespace {

// Lists the neighbors of one point at a time, for either input type.
class NeighborLister {
 public:
  NeighborLister(InputView points, double reduced_radius) : radius_(reduced_radius) {
    if (points.is_precomputed()) {
      precomputed_.emplace(points.get_precomputed());
      return;
    }
    const KdTree& tree = search_.emplace(points, reduced_radius).get_tree();
    batch_.emplace(tree);
    tree_indices_ = tree.to_input_order(make_index_range(tree.size()));
  }

  // Includes `point`. The result is valid until the next call.
  std::span<const uint32_t> list_neighbors(uint32_t point) {
    neighbors_.clear();
    if (precomputed_) {
      neighbors_.push_back(point);
      precomputed_->for_each_neighbor(point, [&](uint32_t other, double reduced_distance) {
        if (reduced_distance <= radius_) neighbors_.push_back(other);
      });
      return neighbors_;
    }
    batch_->clear();
    batch_->add_query(tree_indices_[point], search_->to_query_radius(radius_));
    batch_->visit_all_leaves([&](size_t leaf, kd::LaneMask queries) {
      if (batch_->scan_leaf(leaf, queries) == 0) return;
      kd::for_each_lane(batch_->get_matches().masks[0], [&](size_t lane) {
        neighbors_.push_back(search_->get_tree().get_point_index(leaf * kd::kLeafSize + lane));
      });
    });
    return neighbors_;
  }

 private:
  double radius_;
  std::optional<PrecomputedNeighbors> precomputed_;
  std::optional<RangeSearchTree> search_;
  std::optional<kd::QueryBatch> batch_;
  Buffer<uint32_t> tree_indices_;
  Buffer<uint32_t> neighbors_;
};

// DBSCAN's core points are the first approximation. Only its border points have lowered another's weight, and
// each point that then falls below `min_weight` lowers that of its neighbors.
Buffer<bool> peel_points(InputView points, double reduced_radius, double min_weight) {
  DbscanResult initial = run_dbscan(points, reduced_radius, min_weight);
  Buffer<bool> is_core = std::move(initial.is_core);
  NeighborLister lister(points, reduced_radius);
  Buffer<bool> is_pending(points.size(), false);
  Buffer<uint32_t> pending;
  InterruptPoller poller;
  const auto add_pending = [&](std::span<const uint32_t> neighbors) {
    poller.add_cost(256 + 8 * neighbors.size());
    for (const uint32_t other : neighbors) {
      if (is_core[other] && !std::exchange(is_pending[other], true)) pending.push_back(other);
    }
  };
  for_each_index({0, points.size()}, 4, [&](size_t i) {
    if (!is_core[i] && initial.labels[i] != kNoise) add_pending(lister.list_neighbors(i));
  });
  while (!pending.empty()) {
    for (const uint32_t point : std::exchange(pending, {})) {
      is_pending[point] = false;
      const std::span<const uint32_t> neighbors = lister.list_neighbors(point);
      poller.add_cost(256 + 8 * neighbors.size());
      double weight = 0;
      for (const uint32_t other : neighbors) weight += is_core[other] ? points.weights[other] : 0;
      if (weight >= get_weight_threshold(min_weight)) continue;
      is_core[point] = false;
      add_pending(neighbors);
    }
  }
  return is_core;
}

}  // namespace

DbscanResult find_core_components(InputView points, double reduced_radius, double min_weight) {
  DbscanResult result{0, Buffer<int32_t>(points.size(), kNoise),
                      peel_points(points, reduced_radius, min_weight),
                      Buffer<double>(points.size(), std::numeric_limits<double>::quiet_NaN())};
  Input core = Input::make_empty(points);
  for_each_index({0, points.size()}, 16 + points.dims(), [&](size_t i) {
    if (result.is_core[i]) core.add_point(points, i, points.weights[i]);
  });
  if (core.size() == 0) return result;
  const DbscanResult components = run_dbscan(core, reduced_radius, 0);
  result.cluster_count = components.cluster_count;
  size_t core_index = 0;
  for_each_index({0, points.size()}, 4, [&](size_t i) {
    if (!result.is_core[i]) return;
    result.labels[i] = components.labels[core_index++];
    result.distances[i] = 0;
  });
  return result;
}

}  // namespace pgc::density
