#include "neighbors/kd_tree/kd_tree.h"

#include <cmath>

#include "distance/column_block.h"
#include "neighbors/kd_tree/point_order.h"
#include "neighbors/neighbor_row.h"

namespace pgc {
namespace {

using kd::kFanout;
using kd::kLeafSize;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

size_t estimate_scan_cost(const MetricSpace& space) {
  const size_t coordinate_cost = space.get_norm() == Norm::minkowski ? 512
                                 : space.get_norm() == Norm::jaccard ? 16
                                                                     : 8;
  return 32 + coordinate_cost * space.dims();
}

// Categories are omitted, which can only lower a reduced distance.
size_t get_quantized_dims(const MetricSpace& space) {
  return space.get_norm() == Norm::euclidean ? space.numeric_dims : 0;
}

bool has_same_missing_values(const KdTree& tree, size_t tree_index, const double* point) {
  const double* coords = tree.get_coords(tree_index);
  for (size_t j = 0; j < tree.get_space().dimension_weights.size(); ++j) {
    if (std::isnan(coords[j * kLeafSize]) != std::isnan(point[j])) return false;
  }
  return true;
}

// Calls visit(tree index, reduced distance) for the points within the radius. It returns the new radius.
template <class Visit>
class NearestSearch {
 public:
  NearestSearch(const KdTree& tree, const double* point, double radius, const Visit& visit)
      : tree_(tree), visit_(visit) {
    query_.points[0] = point;
    query_.stride = 1;
    query_.radii[0] = radius;
    if (!tree.get_quantized_leaves().empty()) tree.get_quantized_leaves().quantize_query(point, quantized_);
  }

  void search_tree() && { search_subtree(tree_.get_root()); }

 private:
  void search_subtree(KdTree::Node node) {
    std::array<double, kFanout> bounds;
    tree_.get_kernels().compute_box_bounds(tree_.get_space(), query_.points[0], query_.points[0],
                                           tree_.get_child_boxes(node), bounds.data());
    for (kd::LaneMask remaining = kd::get_first_lanes(tree_.get_child_count(node)); remaining != 0;) {
      size_t child = std::countr_zero(remaining);
      kd::for_each_lane(remaining,
                        [&](size_t other) { child = bounds[other] < bounds[child] ? other : child; });
      if (bounds[child] > query_.radii[0]) return;
      remaining &= ~kd::get_lane_bit(child);
      if (node.level == 1) {
        scan_leaf(KdTree::get_child(node, child).index);
      } else {
        search_subtree(KdTree::get_child(node, child));
      }
    }
  }

  void scan_leaf(size_t leaf) {
    // Overestimated, because the caller may run hundreds of searches between its own interrupt checks.
    poller_.add_cost(16 * tree_.get_scan_cost());
    if (!tree_.get_quantized_leaves().empty() &&
        tree_.get_quantized_leaves().filter_queries(quantized_, query_.radii, 1, leaf) == 0)
      return;
    tree_.get_kernels().scan_leaf(tree_.get_space(), query_, 1, tree_.get_leaf(leaf),
                                  tree_.get_leaf_lanes(leaf), matches_);
    kd::for_each_lane(matches_.masks[0], [&](size_t lane) {
      const double reduced_distance = matches_.reduced_distances[0][lane];
      if (reduced_distance <= query_.radii[0])
        query_.radii[0] = visit_(leaf * kLeafSize + lane, reduced_distance);
    });
  }

  const KdTree& tree_;
  const Visit& visit_;
  kd::Queries query_;
  kd::QuantizedQueries quantized_;
  kd::LeafMatches matches_;
  InterruptPoller poller_;
};

}  // namespace

KdTree::KdTree(const Matrix& coords, const MetricSpace& space)
    : space_(space),
      dims_(space.dims()),
      kernels_(kd::select_kernels(space)),
      scan_cost_(estimate_scan_cost(space)),
      order_(kd::compute_kd_order(coords, space)),
      levels_{{0, get_leaf_count()}} {
  do {
    const Level child_level = levels_.back();
    levels_.push_back({child_level.first + child_level.count,
                       std::max<size_t>(1, (child_level.count + kFanout - 1) / kFanout)});
  } while (levels_.back().count > 1);

  fill_leaves(coords);
  boxes_.resize((get_node_count() - get_leaf_count()) * dims_ * 2 * kFanout);
  for (size_t level = 1; level < levels_.size(); ++level)
    parallel_for(get_level_node_count(level), 2 * kFanout * kLeafSize * dims_,
                 [&](size_t i) { fill_boxes({level, i}); });
  quantized_leaves_ =
      kd::QuantizedLeaves({columns_.data(), dims_ * kLeafSize, size(), get_quantized_dims(space)});
}

size_t KdTree::estimate_bytes(size_t point_count, const MetricSpace& space) {
  const size_t padded_count = point_count + kLeafSize;
  const size_t coordinate_bytes =
      (padded_count + padded_count / 12 + 4 * kFanout) * space.dims() * sizeof(double);
  return padded_count * sizeof(uint32_t) + std::max(coordinate_bytes, point_count * 2 * sizeof(uint64_t)) +
         kd::QuantizedLeaves::estimate_bytes(point_count, get_quantized_dims(space));
}

size_t KdTree::estimate_query_cost(size_t point_count, const MetricSpace& space) {
  const size_t visited_leaf_count = size_t{4} << std::min<size_t>(space.dims(), 24);
  return estimate_scan_cost(space) * std::min(point_count / kLeafSize + 2, visited_leaf_count);
}

std::optional<KdTree::NearestPoint> KdTree::find_nearest(const double* point, double radius) const {
  std::optional<NearestPoint> best;
  const auto visit = [&](size_t tree_index, double reduced_distance) {
    const uint32_t index = get_point_index(tree_index);
    const bool is_equal = reduced_distance == 0 && has_same_missing_values(*this, tree_index, point);
    if (!best || reduced_distance < best->reduced_distance ||
        std::pair(!is_equal, index) < std::pair(!best->is_equal, best->point_index))
      best = {index, reduced_distance, is_equal};
    return reduced_distance;
  };
  NearestSearch(*this, point, radius, visit).search_tree();
  return best;
}

void KdTree::find_neighbors(const double* point, const NeighborRow& row) const {
  row.clear();
  const auto visit = [&](size_t tree_index, double reduced_distance) {
    row.insert(get_point_index(tree_index), reduced_distance);
    return row.get_radius();
  };
  NearestSearch(*this, point, kInfinity, visit).search_tree();
}

// The last leaf is padded with copies of the last point.
void KdTree::fill_leaves(const Matrix& coords) {
  columns_.resize(get_leaf_count() * kLeafSize * dims_);
  parallel_for(get_leaf_count(), kLeafSize * (16 + 2 * dims_), [&, dims = dims_](size_t index) {
    const auto get_lane_point = [&](size_t lane) {
      const size_t tree_index = index * kLeafSize + lane;
      __builtin_prefetch(coords[order_[std::min(tree_index + kLeafSize, size() - 1)]]);
      return coords[order_[std::min(tree_index, size() - 1)]];
    };
    transpose_points(get_lane_point, kLeafSize, dims, &columns_[index * dims * kLeafSize], kLeafSize);
  });
}

// A child that is absent gets an empty box. A box is unbounded in a coordinate that one of its points lacks.
void KdTree::fill_boxes(Node node) {
  double* boxes = &boxes_[get_boxes_offset(node)];
  for (size_t c = 0; c < kFanout; ++c) {
    const Node child = get_child(node, c);
    const size_t count = c >= get_child_count(node) ? 0 : child.level == 0 ? kLeafSize : kFanout;
    for (size_t j = 0; j < dims_; ++j) {
      double min_value = kInfinity;
      double max_value = -kInfinity;
      if (count > 0) {
        const double* minima = child.level == 0 ? get_leaf(child.index) + j * kLeafSize
                                                : get_child_boxes(child) + 2 * j * kFanout;
        const double* maxima = child.level == 0 ? minima : minima + kFanout;
        for (size_t i = 0; i < count; ++i) {
          min_value = std::min(min_value, minima[i]);
          max_value = std::max(max_value, maxima[i]);
        }
        if (space_.accepts_missing_values() &&
            std::any_of(minima, minima + count, [](double value) { return std::isnan(value); })) {
          min_value = -kInfinity;
          max_value = kInfinity;
        }
      }
      boxes[2 * j * kFanout + c] = min_value;
      boxes[(2 * j + 1) * kFanout + c] = max_value;
    }
  }
}

}  // namespace pgc
