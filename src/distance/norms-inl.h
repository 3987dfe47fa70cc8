// The only SIMD definition of each norm. Include this after <hwy/highway.h>.
#if defined(PGC_GEOMETRY_NORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PGC_GEOMETRY_NORMS_INL_H
#undef PGC_GEOMETRY_NORMS_INL_H
#else
#define PGC_GEOMETRY_NORMS_INL_H
#endif

#include <hwy/highway.h>

#include "distance/metric_space.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Power::compute_power(tag, difference, p) raises a difference to the Minkowski exponent. If kDims is not 0,
// the space has kDims numeric dimensions and no categories, and the loops unroll.
template <Norm kNorm, class Tag, class Power, size_t kDims = 0>
struct VectorNorm {
  using Vec = hn::Vec<Tag>;

  static size_t get_numeric_dims(const MetricSpace& space) { return kDims != 0 ? kDims : space.numeric_dims; }
  static size_t get_dims(const MetricSpace& space) { return kDims != 0 ? kDims : space.dims(); }

  static HWY_INLINE Vec accumulate_difference(const MetricSpace& space, Vec sum, Vec difference) {
    if constexpr (kNorm == Norm::euclidean) return hn::Add(sum, hn::Mul(difference, difference));
    if constexpr (kNorm == Norm::chebyshev) return hn::Max(sum, hn::Abs(difference));
    if constexpr (kNorm == Norm::minkowski)
      return hn::Add(sum, Power::compute_power(Tag(), hn::Abs(difference), space.p));
    return hn::Add(sum, hn::Abs(difference));
  }

  static HWY_INLINE Vec divide_or_zero(Vec numerator, Vec denominator) {
    return hn::IfThenElseZero(hn::Gt(denominator, hn::Zero(Tag())), hn::Div(numerator, denominator));
  }

  // NaN if either level is.
  static HWY_INLINE Vec compare_levels(Vec x, Vec y, Vec mismatch_distance) {
    const Vec difference = hn::Abs(hn::Sub(x, y));
    return hn::IfThenElse(hn::Gt(difference, hn::Zero(Tag())), mismatch_distance, difference);
  }

  // Norm::partial_manhattan from `point` to one vector of points. For complete points the factor is
  // exactly 1.
  static HWY_NOINLINE Vec compare_shared_dimensions(const MetricSpace& space, const double* point,
                                                    size_t point_stride, const double* columns,
                                                    size_t column_stride) {
    constexpr Tag kTag;
    Vec sum = hn::Zero(kTag);
    Vec missing_weight = hn::Zero(kTag);
    auto is_disjoint = hn::Eq(sum, sum);
    for (size_t j = 0; j < space.dims(); ++j) {
      const Vec x = hn::Set(kTag, point[j * point_stride]);
      const Vec y = hn::LoadU(kTag, columns + j * column_stride);
      const Vec difference =
          j < space.numeric_dims
              ? hn::Abs(hn::Sub(x, y))
              : compare_levels(x, y,
                               hn::Set(kTag, space.categories[j - space.numeric_dims].mismatch_distance));
      const auto is_missing = hn::IsNaN(difference);
      sum = hn::Add(sum, hn::IfThenZeroElse(is_missing, difference));
      missing_weight =
          hn::Add(missing_weight, hn::IfThenElseZero(is_missing, hn::Set(kTag, space.dimension_weights[j])));
      is_disjoint = hn::And(is_disjoint, is_missing);
    }
    const Vec divisor = hn::Set(kTag, space.divisor);
    const Vec shared_weight =
        hn::Max(hn::Sub(divisor, missing_weight), hn::Set(kTag, space.divisor / kMaxMissingFactor));
    return hn::IfThenElse(is_disjoint, divisor, hn::Mul(sum, hn::Div(divisor, shared_weight)));
  }

  // Computes the reduced distances from kPoints points, whose coordinates have stride `point_stride`, to
  // kVectors vectors of points with stride `column_stride`. `sums` has kVectors consecutive vectors for each
  // point.
  template <size_t kVectors, size_t kPoints = 1>
  static HWY_INLINE void compute_reduced_distances(const MetricSpace& space, const double* const* points,
                                                   size_t point_stride, const double* columns,
                                                   size_t column_stride, Vec* sums) {
    constexpr Tag kTag;
    constexpr size_t kLanes = hn::MaxLanes(kTag);
    constexpr size_t kSums = kPoints * kVectors;
    Vec unions[kSums];
    for (size_t s = 0; s < kSums; ++s) sums[s] = unions[s] = hn::Zero(kTag);
    size_t j = 0;
    for (; j < get_numeric_dims(space); ++j) {
#pragma GCC unroll 16
      for (size_t s = 0; s < kSums; ++s) {
        const Vec x = hn::Set(kTag, points[s / kVectors][j * point_stride]);
        const Vec y = hn::LoadU(kTag, columns + j * column_stride + s % kVectors * kLanes);
        sums[s] = accumulate_difference(space, sums[s], hn::Sub(x, y));
        if constexpr (kNorm == Norm::jaccard) unions[s] = hn::Add(unions[s], hn::Max(x, y));
      }
    }
    for (; j < get_dims(space); ++j) {
      const Vec mismatch_distance = hn::Set(kTag, space.categories[j - space.numeric_dims].mismatch_distance);
#pragma GCC unroll 16
      for (size_t s = 0; s < kSums; ++s) {
        const Vec x = hn::Set(kTag, points[s / kVectors][j * point_stride]);
        const Vec y = hn::LoadU(kTag, columns + j * column_stride + s % kVectors * kLanes);
        if constexpr (kNorm == Norm::partial_manhattan) {
          sums[s] = hn::Add(sums[s], compare_levels(x, y, mismatch_distance));
        } else {
          sums[s] =
              accumulate_difference(space, sums[s], hn::IfThenZeroElse(hn::Eq(x, y), mismatch_distance));
        }
      }
    }
    if constexpr (kNorm == Norm::jaccard) {
      for (size_t s = 0; s < kSums; ++s) sums[s] = divide_or_zero(sums[s], unions[s]);
    }
    // A missing value has made its sum NaN, so complete points cost only this test.
    if constexpr (kNorm == Norm::partial_manhattan) {
#pragma GCC unroll 16
      for (size_t s = 0; s < kSums; ++s) {
        if (HWY_LIKELY(hn::AllFalse(kTag, hn::IsNaN(sums[s])))) continue;
        sums[s] = compare_shared_dimensions(space, points[s / kVectors], point_stride,
                                            columns + s % kVectors * kLanes, column_stride);
      }
    }
  }
};

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
