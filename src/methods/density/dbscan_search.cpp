#include "methods/density/dbscan_search.h"

#include <cmath>

#include "methods/density/bit_dbscan.h"
#include "methods/density/core_components.h"
#include "methods/density/grid_dbscan.h"
#include "methods/density/range_search_tree.h"
#include "methods/method.h"
#include "neighbors/core_distances.h"
#include "neighbors/precomputed_neighbors.h"

namespace pgc::density {
namespace {

using kd::kLeafSize;
using kd::LaneMask;

constexpr double kNoDistance = std::numeric_limits<double>::quiet_NaN();

DbscanResult make_all_noise_result(size_t point_count) {
  return {0, Buffer<int32_t>(point_count, kNoise), Buffer<bool>(point_count, false),
          Buffer<double>(point_count, kNoDistance)};
}

class KdTreeDbscan {
 public:
  KdTreeDbscan(InputView points, double reduced_radius, double min_points)
      : space_(points.space),
        search_(points, reduced_radius),
        query_radius_(search_.to_query_radius(reduced_radius)),
        finder_(tree_, points.weights, query_radius_, min_points, {phase_, 0.1, 0.5}) {}

  DbscanResult compute_result() && {
    CoreComponents components(tree_, finder_, query_radius_, {phase_, 0.5, 0.8});
    Buffer<int32_t> labels = label_cores(components);
    result_.distances = Buffer<double>(tree_.size(), 0.0);
    label_borders(components, labels, {phase_, 0.8, 1});

    // One scattered write is much faster than three, so the label also encodes whether the point is a core,
    // border or noise point.
    result_.labels = tree_.to_input_order(labels);
    result_.is_core.resize(tree_.size());
    parallel_for(tree_.size(), 4, [&](size_t i) {
      int32_t& label = result_.labels[i];
      result_.is_core[i] = label >= 0;
      if (label == kNoise) result_.distances[i] = kNoDistance;
      if (label < kNoise) label = toggle_border_encoding(label);
    });
    return std::move(result_);
  }

 private:
  // Maps a label >= 0 to a value below kNoise and back.
  static int32_t toggle_border_encoding(int32_t label) { return kNoise - 1 - label; }

  // Returns the labels by tree index.
  Buffer<int32_t> label_cores(CoreComponents& components) {
    Buffer<int32_t> labels(tree_.size());
    for_each_index({0, tree_.size()}, 8, [&](size_t tree_index) {
      if (!finder_.is_core(tree_index)) {
        labels[tree_index] = kNoise;
        return;
      }
      const size_t root = components.find_root(tree_index);
      labels[tree_index] = root == tree_index ? static_cast<int32_t>(result_.cluster_count++) : labels[root];
    });
    return labels;
  }

  void label_borders(const CoreComponents& components, Buffer<int32_t>& labels, kd::ProgressRange progress) {
    const auto get_radius = [&](size_t tree_index) {
      return finder_.can_be_border(tree_index) ? query_radius_ : kd::kFinishedRadius;
    };
    kd::for_each_batch(tree_, progress, get_radius, [&](kd::QueryBatch& batch) {
      std::array<uint32_t, kLeafSize> nearest{};
      std::array<double, kLeafSize> nearest_distances{};
      LaneMask matched_queries = 0;
      const auto visit_leaf = [&](size_t leaf, LaneMask active_queries) {
        kd::for_each_lane(batch.scan_leaf(leaf, active_queries, finder_.get_core_masks()[leaf]),
                          [&](size_t q) {
                            kd::for_each_lane(batch.get_matches().masks[q], [&](size_t lane) {
                              const double reduced_distance = batch.get_matches().reduced_distances[q][lane];
                              const size_t tree_index = leaf * kLeafSize + lane;
                              if ((matched_queries & kd::get_lane_bit(q)) != 0 &&
                                  (reduced_distance > nearest_distances[q] ||
                                   (reduced_distance == nearest_distances[q] &&
                                    tree_.get_point_index(nearest[q]) < tree_.get_point_index(tree_index))))
                                return;
                              nearest[q] = tree_index;
                              nearest_distances[q] = reduced_distance;
                              batch.get_radius(q) = search_.to_query_radius(reduced_distance);
                              matched_queries |= kd::get_lane_bit(q);
                            });
                          });
      };
      batch.visit_own_leaves(visit_leaf);
      batch.visit_other_leaves(
          [&](KdTree::Node node, LaneMask active_queries) {
            return components.has_cores(node) ? active_queries : 0;
          },
          visit_leaf);
      kd::for_each_lane(matched_queries, [&](size_t q) {
        labels[batch.get_tree_index(q)] = toggle_border_encoding(labels[nearest[q]]);
        result_.distances[tree_.get_point_index(batch.get_tree_index(q))] =
            space_.to_distance(nearest_distances[q]);
      });
    });
  }

  ProgressPhase phase_{"finding density-connected components"};
  const MetricSpace& space_;
  const RangeSearchTree search_;
  const KdTree& tree_ = search_.get_tree();
  double query_radius_;
  const CorePointFinder finder_;
  DbscanResult result_;
};

DbscanResult run_precomputed_dbscan(InputView points, double reduced_radius, double min_points) {
  const ProgressPhase phase("finding density-connected components");
  const PrecomputedNeighbors neighbors(points.get_precomputed());
  DbscanResult result = make_all_noise_result(points.size());
  neighbors.for_each_point([&](size_t point) {
    double weight_sum = points.weights[point];
    if (weight_sum < min_points) {
      neighbors.for_each_neighbor(point, [&](size_t other, double reduced_distance) {
        weight_sum += reduced_distance <= reduced_radius ? points.weights[other] : 0;
      });
    }
    result.is_core[point] = weight_sum >= get_weight_threshold(min_points);
  });

  const bool is_all_core = min_points <= 0;
  DisjointSets sets(points.size());
  Buffer<uint32_t> nearest(points.size());
  neighbors.for_each_point([&](size_t point) {
    const bool is_core = result.is_core[point];
    std::pair<double, uint32_t> best(reduced_radius, UINT32_MAX);
    neighbors.for_each_neighbor(point, [&](uint32_t other, double reduced_distance) {
      if (reduced_distance > reduced_radius || !(is_all_core || result.is_core[other])) return;
      if (is_core && other < point) sets.unite(point, other);
      best = std::min(best, {reduced_distance, other});
    });
    if (is_core) best = {0, point};
    nearest[point] = best.second;
    if (best.second != UINT32_MAX) result.distances[point] = points.space.to_distance(best.first);
  });
  for_each_index({0, points.size()}, 32, [&](size_t point) {
    if (nearest[point] == UINT32_MAX) return;
    int32_t& label = result.labels[sets.find(nearest[point])];
    if (label == kNoise) label = static_cast<int32_t>(result.cluster_count++);
    result.labels[point] = label;
  });
  return result;
}

}  // namespace

DbscanResult run_dbscan(InputView points, double reduced_radius, double min_points) {
  if (!has_total_weight(points.weights, min_points)) return make_all_noise_result(points.size());
  if (points.is_precomputed()) return run_precomputed_dbscan(points, reduced_radius, min_points);
  if (std::optional<DbscanResult> result = try_grid_dbscan(points, reduced_radius, min_points))
    return std::move(*result);
  if (const std::optional<BitVectors> bits = BitVectors::try_pack(points))
    return run_bit_dbscan(points, *bits, reduced_radius, min_points);
  return KdTreeDbscan(points, reduced_radius, min_points).compute_result();
}

size_t estimate_dbscan_bytes(InputView points) {
  constexpr size_t kBytesPerPoint = 30;
  return std::max(RangeSearchTree::estimate_bytes(points) + points.size() * kBytesPerPoint,
                  estimate_grid_dbscan_bytes(points));
}

}  // namespace pgc::density
