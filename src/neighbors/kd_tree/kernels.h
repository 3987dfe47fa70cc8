// SIMD kernels of the k-d tree. Reduced distances are bit-identical to MetricSpace::compute_reduced_distance,
// and bounds are summed in the same order, so rounding never makes a lower bound exceed a reduced distance.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "distance/metric_space.h"

namespace pgc::kd {

// Number of points in a leaf, and maximum number of queries in a batch.
inline constexpr size_t kLeafSize = 32;
// Maximum number of children of a node.
inline constexpr size_t kFanout = 8;

// A bit for each point of a leaf or a batch.
using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

constexpr LaneMask get_lane_bit(size_t lane) { return LaneMask{1} << lane; }
constexpr LaneMask get_first_lanes(size_t count) {
  return count >= kLeafSize ? kAllLanes : get_lane_bit(count) - 1;
}

template <class Body>
inline void for_each_lane(LaneMask lanes, const Body& body) {
  for (; lanes != 0; lanes &= lanes - 1) body(static_cast<size_t>(std::countr_zero(lanes)));
}

// Query points, each with its own search radius, which is a reduced distance.
struct Queries {
  // Coordinate j of a query is at points[lane][j * stride].
  std::array<const double*, kLeafSize> points;
  size_t stride;
  std::array<double, kLeafSize> radii;
};

// Lower bounds on the reduced distances from queries to the children of a node.
struct ChildBounds {
  alignas(64) std::array<std::array<double, kFanout>, kLeafSize> bounds;  // Indexed by query.
  alignas(64) std::array<double, kFanout> sums;                           // Sum over the queries.
  alignas(64) std::array<uint64_t, kFanout> queries;  // Mask of queries with bound <= radius.
};

// The points of a leaf that are within the radius, indexed by query.
struct LeafMatches {
  alignas(64) std::array<std::array<double, kLeafSize>, kLeafSize> reduced_distances;
  std::array<LaneMask, kLeafSize> masks;
  std::array<uint32_t, kLeafSize> match_counts;  // Population counts of `masks`.
};

// The nearest points found for each query, by ascending distance. The list of query q starts at q * length.
struct TopKLists {
  static constexpr size_t kMinLength = 8;
  static constexpr size_t kMaxLength = 64;

  size_t length;  // A power of two.
  alignas(64) std::array<double, kLeafSize * kMaxLength> reduced_distances;
  alignas(64) std::array<double, kLeafSize * kMaxLength> tree_indices;  // Doubles, to use the same shuffles.
};

// A leaf is column-major: kLeafSize values for each coordinate. The child boxes of a node store, for each
// coordinate, kFanout minima and then kFanout maxima.
struct Kernels {
  // Lower bounds on the reduced distance from the box [box_min, box_max] to each child.
  void (*compute_box_bounds)(const MetricSpace&, const double* box_min, const double* box_max,
                             const double* boxes, double* out);
  void (*compute_child_bounds)(const MetricSpace&, const Queries&, LaneMask active_queries,
                               const double* boxes, ChildBounds& out);
  // Returns the queries that have a point of `point_mask` within their radius.
  LaneMask (*scan_leaf)(const MetricSpace&, const Queries&, LaneMask active_queries, const double* leaf,
                        LaneMask point_mask, LeafMatches& out);
  void (*update_top_k)(const LeafMatches&, LaneMask matched_queries, size_t first_tree_index,
                       TopKLists& lists);
  // Returns the mask of the kLeafSize `values` that equal `value`.
  LaneMask (*find_equal_lanes)(const uint32_t* values, uint32_t value);
};

Kernels select_kernels(const MetricSpace& space);

}  // namespace pgc::kd
