#include "neighbors/kd_tree/kernels.h"

#include <variant>

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/kd_tree/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "distance/norms-inl.h"
#include "runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::kd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
using pgc::HWY_NAMESPACE::get_mask_bits;

using Tag = hn::CappedTag<double, kFanout>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

// A lower bound on difference^p, within 20% at p = 2. The bits of a double approximate its base-2 logarithm:
// they underestimate it by up to 0.0861, and the inverse conversion overestimates by the same amount.
struct PowerLowerBound {
  static HWY_INLINE Vec compute_power(Tag /*tag*/, Vec difference, double p) {
    constexpr hn::RebindToSigned<Tag> kBitsTag;
    constexpr double kOne = 1023 * 0x1p52;
    const Vec bits = hn::ConvertTo(kTag, hn::BitCast(kBitsTag, difference));
    const Vec scaled = hn::MulAdd(bits, hn::Set(kTag, p), hn::Set(kTag, kOne * (1 - p) - 0.087 * 0x1p52));
    // Flushes subnormal results to 0 and clamps large results to a finite value.
    const Vec clamped =
        hn::IfThenElseZero(hn::Gt(scaled, hn::Set(kTag, 0x1p54)), hn::Min(scaled, hn::Set(kTag, 1.9 * kOne)));
    return hn::BitCast(kTag, hn::ConvertTo(kBitsTag, clamped));
  }
};

template <Norm kNorm, size_t kDims>
struct NormKernels {
  // Exact except for the Minkowski norm, where pow() is so slow that a lower bound is computed first.
  using VectorOps = pgc::HWY_NAMESPACE::VectorNorm<kNorm, Tag, PowerLowerBound, kDims>;

  // Calls consume(j, difference) with the minimum difference in coordinate j between the query box and one
  // vector of child boxes.
  template <class Consumer>
  static HWY_INLINE void for_each_difference(const MetricSpace& space, const double* box_min,
                                             const double* box_max, size_t stride, const double* boxes,
                                             const Consumer& consume) {
    const auto compute_difference = [&](size_t j) HWY_ATTR {
      const Vec below = hn::Sub(hn::Load(kTag, boxes + 2 * j * kFanout), hn::Set(kTag, box_max[j * stride]));
      const Vec above =
          hn::Sub(hn::Set(kTag, box_min[j * stride]), hn::Load(kTag, boxes + (2 * j + 1) * kFanout));
      const Vec difference = hn::Max(below, above);
      // A coordinate that the query lacks contributes nothing, and only increases the weight of the others.
      if constexpr (kNorm == Norm::partial_manhattan)
        return hn::IfThenElseZero(hn::Gt(difference, hn::Zero(kTag)), difference);
      return hn::Max(difference, hn::Zero(kTag));
    };
    size_t j = 0;
    for (; j < VectorOps::get_numeric_dims(space); ++j) consume(j, compute_difference(j));
    for (; j < VectorOps::get_dims(space); ++j) {
      const Vec mismatch_distance = hn::Set(kTag, space.categories[j - space.numeric_dims].mismatch_distance);
      consume(j, hn::IfThenElseZero(hn::Gt(compute_difference(j), hn::Zero(kTag)), mismatch_distance));
    }
  }

  static HWY_INLINE Vec compute_lower_bounds(const MetricSpace& space, const double* box_min,
                                             const double* box_max, size_t stride, const double* boxes) {
    Vec sum = hn::Zero(kTag);
    if constexpr (kNorm == Norm::jaccard) {
      Vec max_union = hn::Zero(kTag);
      for_each_difference(space, box_min, box_max, stride, boxes, [&](size_t j, Vec difference) HWY_ATTR {
        sum = hn::Add(sum, difference);
        if (j >= space.numeric_dims) return;
        const Vec child_max = hn::Load(kTag, boxes + (2 * j + 1) * kFanout);
        max_union = hn::Add(max_union, hn::Max(child_max, hn::Set(kTag, box_max[j * stride])));
      });
      sum = VectorOps::divide_or_zero(sum, max_union);
    } else {
      for_each_difference(space, box_min, box_max, stride, boxes, [&](size_t, Vec difference) HWY_ATTR {
        sum = VectorOps::accumulate_difference(space, sum, difference);
      });
    }
    return sum;
  }

  static void compute_box_bounds(const MetricSpace& space, const double* box_min, const double* box_max,
                                 const double* boxes, double* out) {
    for (size_t c = 0; c < kFanout; c += kLanes)
      hn::StoreU(compute_lower_bounds(space, box_min, box_max, 1, boxes + c), kTag, out + c);
  }

  static void compute_child_bounds(const MetricSpace& space, const Queries& queries, LaneMask active_queries,
                                   const double* boxes, ChildBounds& out) {
    constexpr hn::RebindToUnsigned<Tag> kBitsTag;
    for (size_t c = 0; c < kFanout; c += kLanes) {
      Vec sums = hn::Zero(kTag);
      auto query_masks = hn::Zero(kBitsTag);
      for (LaneMask remaining = active_queries; remaining != 0; remaining &= remaining - 1) {
        const size_t q = std::countr_zero(remaining);
        const Vec bounds =
            compute_lower_bounds(space, queries.points[q], queries.points[q], queries.stride, boxes + c);
        hn::Store(bounds, kTag, &out.bounds[q][c]);
        sums = hn::Add(sums, bounds);
        const auto is_in_radius = hn::RebindMask(kBitsTag, hn::Le(bounds, hn::Set(kTag, queries.radii[q])));
        query_masks =
            hn::Or(query_masks, hn::IfThenElseZero(is_in_radius, hn::Set(kBitsTag, remaining & -remaining)));
      }
      hn::Store(sums, kTag, &out.sums[c]);
      hn::Store(query_masks, kBitsTag, &out.queries[c]);
    }
  }

  static HWY_INLINE LaneMask compute_leaf_distances(const MetricSpace& space, const double* point,
                                                    size_t stride, const double* leaf, Vec radius,
                                                    double* out) {
    constexpr size_t kVectors = 4;
    LaneMask match_mask = 0;
    for (size_t first = 0; first < kLeafSize; first += kVectors * kLanes) {
      Vec sums[kVectors];
      VectorOps::template compute_reduced_distances<kVectors>(space, &point, stride, leaf + first, kLeafSize,
                                                              sums);
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        hn::Store(sums[v], kTag, out + first + v * kLanes);
        match_mask |= get_mask_bits(kTag, hn::Le(sums[v], radius)) << (first + v * kLanes);
      }
    }
    return match_mask;
  }

  // Computes exact reduced distances with MetricSpace, and returns the `candidates` within the radius of
  // query q.
  static LaneMask verify_candidates(const MetricSpace& space, const Queries& queries, size_t q,
                                    const double* leaf, LaneMask candidates, Buffer<double>& point,
                                    double* out) {
    point.resize(space.dims());
    for (size_t j = 0; j < point.size(); ++j) point[j] = queries.points[q][j * queries.stride];
    LaneMask match_mask = 0;
    for (; candidates != 0; candidates &= candidates - 1) {
      const size_t lane = std::countr_zero(candidates);
      space.compute_reduced_distances(point.data(), leaf + lane, kLeafSize, 1, out + lane);
      match_mask |= LaneMask{out[lane] <= queries.radii[q]} << lane;
    }
    // Thousands of pow() calls for each of kLeafSize^2 pairs would delay the interrupt check too long.
    if (point.size() > 64) check_for_interrupts();
    return match_mask;
  }

  static LaneMask scan_leaf(const MetricSpace& space, const Queries& queries, LaneMask active_queries,
                            const double* leaf, LaneMask point_mask, LeafMatches& out) {
    constexpr bool kRequiresVerification = kNorm == Norm::minkowski;
    [[maybe_unused]] std::conditional_t<kRequiresVerification, Buffer<double>, std::monostate> point;
    LaneMask matched_queries = 0;
    for (; active_queries != 0; active_queries &= active_queries - 1) {
      const size_t q = std::countr_zero(active_queries);
      double* reduced_distances = out.reduced_distances[q].data();
      LaneMask match_mask =
          point_mask & compute_leaf_distances(space, queries.points[q], queries.stride, leaf,
                                              hn::Set(kTag, queries.radii[q]), reduced_distances);
      if constexpr (kRequiresVerification)
        match_mask = match_mask == 0
                         ? 0
                         : verify_candidates(space, queries, q, leaf, match_mask, point, reduced_distances);
      out.masks[q] = match_mask;
      out.match_counts[q] = hwy::PopCount(match_mask);
      matched_queries |= LaneMask{match_mask != 0} << q;
    }
    return matched_queries;
  }
};

// Branchless sorted insertion: each slot takes the new value or that of the previous slot, or keeps its own.
template <size_t kLength>
void insert_top_k(const LeafMatches& matches, LaneMask matched_queries, size_t first_tree_index,
                  TopKLists& lists) {
  constexpr size_t kVectors = kLength / kLanes;
  HWY_ALIGN int64_t source_lanes[kLanes];
  for (size_t i = 0; i < kLanes; ++i) source_lanes[i] = static_cast<int64_t>((i + kLanes - 1) % kLanes);
  const auto rotation = hn::SetTableIndices(kTag, source_lanes);
  const auto first_lane = hn::FirstN(kTag, 1);
  for (; matched_queries != 0; matched_queries &= matched_queries - 1) {
    const size_t q = std::countr_zero(matched_queries);
    Vec reduced_distances[kVectors];
    Vec tree_indices[kVectors];
    for (size_t v = 0; v < kVectors; ++v) {
      reduced_distances[v] = hn::Load(kTag, &lists.reduced_distances[q * kLength + v * kLanes]);
      tree_indices[v] = hn::Load(kTag, &lists.tree_indices[q * kLength + v * kLanes]);
    }
    for (LaneMask remaining = matches.masks[q]; remaining != 0; remaining &= remaining - 1) {
      const int lane = std::countr_zero(remaining);
      const Vec reduced_distance = hn::Set(kTag, matches.reduced_distances[q][lane]);
      const Vec tree_index =
          hn::Set(kTag, static_cast<double>(static_cast<int64_t>(first_tree_index) + lane));
      Vec carried_distance = reduced_distance;
      Vec carried_index = tree_index;
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) {
        const Vec rotated_distances = hn::TableLookupLanes(reduced_distances[v], rotation);
        const Vec rotated_indices = hn::TableLookupLanes(tree_indices[v], rotation);
        const Vec previous_distances = hn::IfThenElse(first_lane, carried_distance, rotated_distances);
        const Vec previous_indices = hn::IfThenElse(first_lane, carried_index, rotated_indices);
        tree_indices[v] = hn::IfThenElse(
            hn::Lt(reduced_distance, reduced_distances[v]),
            hn::IfThenElse(hn::Lt(reduced_distance, previous_distances), previous_indices, tree_index),
            tree_indices[v]);
        reduced_distances[v] = hn::Min(reduced_distances[v], hn::Max(previous_distances, reduced_distance));
        carried_distance = rotated_distances;
        carried_index = rotated_indices;
      }
    }
    for (size_t v = 0; v < kVectors; ++v) {
      hn::Store(reduced_distances[v], kTag, &lists.reduced_distances[q * kLength + v * kLanes]);
      hn::Store(tree_indices[v], kTag, &lists.tree_indices[q * kLength + v * kLanes]);
    }
  }
}

void update_top_k(const LeafMatches& matches, LaneMask matched_queries, size_t first_tree_index,
                  TopKLists& lists) {
  if (lists.length == 8) return insert_top_k<8>(matches, matched_queries, first_tree_index, lists);
  if (lists.length == 16) return insert_top_k<16>(matches, matched_queries, first_tree_index, lists);
  if (lists.length == 32) return insert_top_k<32>(matches, matched_queries, first_tree_index, lists);
  insert_top_k<TopKLists::kMaxLength>(matches, matched_queries, first_tree_index, lists);
}

LaneMask find_equal_lanes(const uint32_t* values, uint32_t value) {
  constexpr hn::CappedTag<uint32_t, 16> kWordTag;
  LaneMask equal_mask = 0;
  for (size_t i = 0; i < kLeafSize; i += hn::MaxLanes(kWordTag))
    equal_mask |= get_mask_bits(kWordTag, hn::Eq(hn::LoadU(kWordTag, values + i), hn::Set(kWordTag, value)))
                  << i;
  return equal_mask;
}

template <Norm kNorm, size_t kDims = 0>
constexpr Kernels kKernels{NormKernels<kNorm, kDims>::compute_box_bounds,
                           NormKernels<kNorm, kDims>::compute_child_bounds,
                           NormKernels<kNorm, kDims>::scan_leaf, update_top_k, find_equal_lanes};

void select_target_kernels(const MetricSpace& space, Kernels& out) {
  const size_t fixed_dims = space.categories.empty() ? space.numeric_dims : 0;
  switch (space.get_kernel_norm()) {
    case Norm::euclidean:
      out = fixed_dims == 2   ? kKernels<Norm::euclidean, 2>
            : fixed_dims == 3 ? kKernels<Norm::euclidean, 3>
                              : kKernels<Norm::euclidean>;
      return;
    case Norm::manhattan:
      out = kKernels<Norm::manhattan>;
      return;
    case Norm::chebyshev:
      out = kKernels<Norm::chebyshev>;
      return;
    case Norm::minkowski:
      out = kKernels<Norm::minkowski>;
      return;
    case Norm::jaccard:
      out = kKernels<Norm::jaccard>;
      return;
    case Norm::partial_manhattan:
      out = kKernels<Norm::partial_manhattan>;
      return;
  }
}

}  // namespace pgc::kd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::kd {

HWY_EXPORT(select_target_kernels);

Kernels select_kernels(const MetricSpace& space) {
  Kernels kernels{};
  HWY_DYNAMIC_DISPATCH(select_target_kernels)(space, kernels);
  return kernels;
}

}  // namespace pgc::kd
#endif
