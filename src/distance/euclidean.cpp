#include "distance/euclidean.h"

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "distance/euclidean.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, 8>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

HWY_INLINE double compute_squared_distance_inline(const double* a, const double* b, size_t dims) {
  double sum = 0;
  size_t j = 0;
  if (dims >= kLanes) {
    Vec even = hn::Zero(kTag);
    Vec odd = hn::Zero(kTag);
    const auto add_squares = [&](Vec partial_sum, size_t offset) HWY_ATTR {
      const Vec difference = hn::Sub(hn::LoadU(kTag, a + offset), hn::LoadU(kTag, b + offset));
      return hn::MulAdd(difference, difference, partial_sum);
    };
    for (; j + 2 * kLanes <= dims; j += 2 * kLanes) {
      even = add_squares(even, j);
      odd = add_squares(odd, j + kLanes);
    }
    if (j + kLanes <= dims) {
      even = add_squares(even, j);
      j += kLanes;
    }
    sum = hn::GetLane(hn::SumOfLanes(kTag, hn::Add(even, odd)));
  }
  // The bound on `tail_index` tells the compiler that this loop is too short to vectorize.
  for (size_t tail_index = 0; tail_index < kLanes - 1 && j < dims; ++tail_index, ++j)
    sum += (a[j] - b[j]) * (a[j] - b[j]);
  return sum;
}

double compute_squared_distance(const double* a, const double* b, size_t dims) {
  return compute_squared_distance_inline(a, b, dims);
}

// Up to kMaxUnrolledDims, the dimension count is a constant, because the branches on it cost more than the
// arithmetic.
template <size_t kDims = 1>
HWY_INLINE void compute_assigned_distances_unrolled(const Matrix& points, IndexRange range,
                                                    const int32_t* labels, const Matrix& centers,
                                                    double* HWY_RESTRICT out) {
  constexpr size_t kMaxUnrolledDims = 16;
  if constexpr (kDims <= kMaxUnrolledDims) {
    if (points.column_count() != kDims)
      return compute_assigned_distances_unrolled<kDims + 1>(points, range, labels, centers, out);
  }
  const size_t dims = kDims <= kMaxUnrolledDims ? kDims : points.column_count();
  for (size_t i = range.begin; i < range.end; ++i)
    out[i - range.begin] = compute_squared_distance_inline(points[i], centers[labels[i]], dims);
}

void compute_assigned_squared_distances(const Matrix& points, IndexRange range, const int32_t* labels,
                                        const Matrix& centers, double* out) {
  compute_assigned_distances_unrolled(points, range, labels, centers, out);
}

void accumulate_weighted_point(const double* point, double weight, size_t dims, double* sums) {
  size_t j = 0;
  for (; j + kLanes <= dims; j += kLanes) {
    hn::StoreU(hn::MulAdd(hn::Set(kTag, weight), hn::LoadU(kTag, point + j), hn::LoadU(kTag, sums + j)), kTag,
               sums + j);
  }
  for (size_t tail_index = 0; tail_index < kLanes - 1 && j < dims; ++tail_index, ++j)
    sums[j] += weight * point[j];
  sums[dims] += weight;
}

void accumulate_deviations(const double* point, const double* center, double weight, size_t dims,
                           double* sums) {
  size_t j = 0;
  const auto accumulate_full_vectors = [&](auto tag) HWY_ATTR {
    for (; j + hn::Lanes(tag) <= dims; j += hn::Lanes(tag)) {
      const auto raw_difference = hn::Sub(hn::LoadU(tag, point + j), hn::LoadU(tag, center + j));
      const auto difference = hn::IfThenZeroElse(hn::IsNaN(raw_difference), raw_difference);
      const auto masked_weight = hn::IfThenZeroElse(hn::IsNaN(raw_difference), hn::Set(tag, weight));
      hn::StoreU(hn::MulAdd(masked_weight, difference, hn::LoadU(tag, sums + j)), tag, sums + j);
      hn::StoreU(hn::MulAdd(hn::Mul(masked_weight, difference), difference, hn::LoadU(tag, sums + dims + j)),
                 tag, sums + dims + j);
      hn::StoreU(hn::Add(masked_weight, hn::LoadU(tag, sums + 2 * dims + j)), tag, sums + 2 * dims + j);
    }
  };
  accumulate_full_vectors(kTag);
  accumulate_full_vectors(hn::CappedTag<double, 2>());
  accumulate_full_vectors(hn::CappedTag<double, 1>());
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(compute_squared_distance);
HWY_EXPORT(compute_assigned_squared_distances);
HWY_EXPORT(accumulate_weighted_point);
HWY_EXPORT(accumulate_deviations);

double compute_squared_distance(const double* a, const double* b, size_t dims) {
  return HWY_DYNAMIC_DISPATCH(compute_squared_distance)(a, b, dims);
}

void compute_assigned_squared_distances(const Matrix& points, IndexRange range, const int32_t* labels,
                                        const Matrix& centers, double* out) {
  HWY_DYNAMIC_DISPATCH(compute_assigned_squared_distances)(points, range, labels, centers, out);
}

void accumulate_weighted_point(const double* point, double weight, size_t dims, double* sums) {
  HWY_DYNAMIC_DISPATCH(accumulate_weighted_point)(point, weight, dims, sums);
}

void accumulate_deviations(const double* point, const double* center, double weight, size_t dims,
                           double* sums) {
  HWY_DYNAMIC_DISPATCH(accumulate_deviations)(point, center, weight, dims, sums);
}

}  // namespace pgc
#endif
