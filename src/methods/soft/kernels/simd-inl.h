// Definitions common to the kernel files. Highway includes this file once per target, hence the toggling
// include guard.
#if defined(PGC_SOFT_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PGC_SOFT_VECTORS_INL_H
#undef PGC_SOFT_VECTORS_INL_H
#else
#define PGC_SOFT_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include "methods/soft/kernels/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::soft::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, kSingleRowStride>;
using Vec = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr size_t kLanes = hn::MaxLanes(kTag);
// Vectors of rows processed together, to hide the latency of their additions.
inline constexpr size_t kUnrollFactor = kRowMultiple / kSingleRowStride;
// Two multiply-add units with a latency of 4 cycles are saturated by 8 independent sums.
inline constexpr size_t kIndependentSumCount = 8;
// Whether the target has 32 vector registers rather than 16.
inline constexpr bool kHas32Registers = kLanes == 8 || HWY_ARCH_ARM_A64 != 0;

HWY_INLINE double sum_lanes(Vec vector) { return hn::GetLane(hn::SumOfLanes(kTag, vector)); }

}  // namespace pgc::soft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
