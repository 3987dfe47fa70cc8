#include "methods/hierarchy/distance_row_kernels.h"

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "methods/hierarchy/distance_row_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::hierarchy::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, 8>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

void combine_linear_kernel(const double* a, double a_coefficient, const double* b, double b_coefficient,
                           double offset, double* out, size_t count) {
  for (size_t i = 0; i < count; i += kLanes) {
    const Vec partial =
        hn::MulAdd(hn::LoadU(kTag, a + i), hn::Set(kTag, a_coefficient), hn::Set(kTag, offset));
    hn::StoreU(hn::MulAdd(hn::LoadU(kTag, b + i), hn::Set(kTag, b_coefficient), partial), kTag, out + i);
  }
}

void combine_max_kernel(const double* a, const double* b, double* out, size_t count) {
  for (size_t i = 0; i < count; i += kLanes)
    hn::StoreU(hn::Max(hn::LoadU(kTag, a + i), hn::LoadU(kTag, b + i)), kTag, out + i);
}

double compute_dot_product_kernel(const double* a, const double* b, size_t count) {
  Vec sum = hn::Zero(kTag);
  for (size_t i = 0; i < count; i += kLanes)
    sum = hn::MulAdd(hn::LoadU(kTag, a + i), hn::LoadU(kTag, b + i), sum);
  return hn::GetLane(hn::SumOfLanes(kTag, sum));
}

NearestCluster find_argmin_kernel(const double* row, const double* ranks, double rank_limit,
                                  const double* inverse_weights, double query_inverse_weight, size_t count) {
  NearestCluster best;
  Vec bound = hn::Set(kTag, best.dissimilarity);
  for (size_t i = 0; i < count; i += kLanes) {
    Vec values = hn::LoadU(kTag, row + i);
    if (inverse_weights != nullptr)
      values =
          hn::Div(values, hn::Add(hn::LoadU(kTag, inverse_weights + i), hn::Set(kTag, query_inverse_weight)));
    const auto is_better =
        hn::And(hn::Lt(values, bound), hn::Lt(hn::LoadU(kTag, ranks + i), hn::Set(kTag, rank_limit)));
    if (HWY_LIKELY(hn::AllFalse(kTag, is_better))) continue;
    bound = hn::MinOfLanes(kTag, hn::IfThenElse(is_better, values, bound));
    const size_t lane = hn::FindFirstTrue(kTag, hn::And(is_better, hn::Eq(values, bound)));
    best = {hn::GetLane(bound), static_cast<uint32_t>(i + lane)};
  }
  return best;
}

}  // namespace pgc::hierarchy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::hierarchy {

HWY_EXPORT(combine_linear_kernel);
HWY_EXPORT(combine_max_kernel);
HWY_EXPORT(compute_dot_product_kernel);
HWY_EXPORT(find_argmin_kernel);

void combine_linear(const double* a, double a_coefficient, const double* b, double b_coefficient,
                    double offset, double* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(combine_linear_kernel)(a, a_coefficient, b, b_coefficient, offset, out, count);
}

void combine_max(const double* a, const double* b, double* out, size_t count) {
  HWY_DYNAMIC_DISPATCH(combine_max_kernel)(a, b, out, count);
}

double compute_dot_product(const double* a, const double* b, size_t count) {
  return HWY_DYNAMIC_DISPATCH(compute_dot_product_kernel)(a, b, count);
}

NearestCluster find_argmin(const double* row, const double* ranks, double rank_limit,
                           const double* inverse_weights, double query_inverse_weight, size_t count) {
  return HWY_DYNAMIC_DISPATCH(find_argmin_kernel)(row, ranks, rank_limit, inverse_weights,
                                                  query_inverse_weight, count);
}

}  // namespace pgc::hierarchy
#endif
