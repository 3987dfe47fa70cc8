#include "methods/kmedoids/swap_kernel.h"

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "methods/kmedoids/swap_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::kmedoids::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, 8>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;

SwapCost compute_swap_cost(const double* candidate_distances, const double* nearest_distances,
                           const double* second_distances, const double* weights, size_t count) {
  Vec gain = hn::Zero(kTag);
  Vec loss = hn::Zero(kTag);
  for (size_t i = 0; i < count; i += hn::Lanes(kTag)) {
    const Vec distance = hn::LoadU(kTag, candidate_distances + i);
    const Vec current_distance = hn::LoadU(kTag, nearest_distances + i);
    const Vec weight = hn::LoadU(kTag, weights + i);
    gain = hn::MulAdd(weight, hn::Sub(hn::Min(distance, current_distance), current_distance), gain);
    loss = hn::MulAdd(
        weight,
        hn::Sub(hn::Min(hn::Max(distance, current_distance), hn::LoadU(kTag, second_distances + i)),
                current_distance),
        loss);
  }
  return {hn::GetLane(hn::SumOfLanes(kTag, gain)), hn::GetLane(hn::SumOfLanes(kTag, loss))};
}

}  // namespace pgc::kmedoids::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::kmedoids {

HWY_EXPORT(compute_swap_cost);

SwapCost compute_swap_cost(const double* candidate_distances, const double* nearest_distances,
                           const double* second_distances, const double* weights, size_t count) {
  return HWY_DYNAMIC_DISPATCH(compute_swap_cost)(candidate_distances, nearest_distances, second_distances,
                                                 weights, count);
}

}  // namespace pgc::kmedoids
#endif
