#include "methods/kmeans/wide/row_scans.h"

#include <algorithm>
#include <limits>

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "methods/kmeans/wide/row_scans.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::kmeans::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

// The compiler vectorizes this loop for each target.
void multiply_add(std::span<const float> values, const float* slopes, const float* intercepts,
                  float* HWY_RESTRICT out) {
  for (size_t i = 0; i < values.size(); ++i) out[i] = slopes[i] * values[i] + intercepts[i];
}

float find_minimum(std::span<const float> values) {
  auto minima = hn::Set(kTag, std::numeric_limits<float>::infinity());
  size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) minima = hn::Min(minima, hn::LoadU(kTag, &values[i]));
  float minimum = hn::GetLane(hn::MinOfLanes(kTag, minima));
  for (; i < values.size(); ++i) minimum = std::min(minimum, values[i]);
  return minimum;
}

size_t find_first_at_most(std::span<const float> values, size_t begin, float limit) {
  size_t i = begin;
  for (; i + kLanes <= values.size(); i += kLanes) {
    const intptr_t lane = hn::FindFirstTrue(kTag, hn::Le(hn::LoadU(kTag, &values[i]), hn::Set(kTag, limit)));
    if (lane >= 0) return i + static_cast<size_t>(lane);
  }
  while (i < values.size() && values[i] > limit) ++i;
  return i;
}

}  // namespace
}  // namespace pgc::kmeans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::kmeans {

HWY_EXPORT(find_minimum);
HWY_EXPORT(find_first_at_most);
HWY_EXPORT(multiply_add);

void multiply_add(std::span<const float> values, const float* slopes, const float* intercepts, float* out) {
  HWY_DYNAMIC_DISPATCH(multiply_add)(values, slopes, intercepts, out);
}

float find_minimum(std::span<const float> values) { return HWY_DYNAMIC_DISPATCH(find_minimum)(values); }

size_t find_first_at_most(std::span<const float> values, size_t begin, float limit) {
  return HWY_DYNAMIC_DISPATCH(find_first_at_most)(values, begin, limit);
}

}  // namespace pgc::kmeans
#endif
