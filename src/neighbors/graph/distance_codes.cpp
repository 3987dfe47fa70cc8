#include "neighbors/graph/distance_codes.h"

#include <algorithm>
#include <bit>

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/graph/distance_codes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {

using ivf::DistanceCode;
using Codes = std::span<const DistanceCode>;

constexpr hn::CappedTag<DistanceCode, ivf::kPanelSize> kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

size_t count_codes_above(Codes codes, DistanceCode threshold) {
  auto counts = hn::Zero(kTag);
  for (size_t i = 0; i < codes.size(); i += kLanes)
    counts =
        hn::Sub(counts, hn::VecFromMask(kTag, hn::Gt(hn::LoadU(kTag, &codes[i]), hn::Set(kTag, threshold))));
  return hn::GetLane(hn::SumOfLanes(kTag, counts));
}

DistanceCode bisect_codes(Codes codes, size_t count) {
  auto minima = hn::Set(kTag, ivf::kMaxCode);
  auto maxima = hn::Zero(kTag);
  for (size_t i = 0; i < codes.size(); i += kLanes) {
    const auto code = hn::LoadU(kTag, &codes[i]);
    minima = hn::Min(minima, code);
    maxima = hn::Max(maxima, hn::IfThenZeroElse(hn::Eq(code, hn::Set(kTag, ivf::kPaddingCode)), code));
  }
  if (codes.size() - count_codes_above(codes, ivf::kMaxCode) <= count) return ivf::kMaxCode;
  DistanceCode low = hn::GetLane(hn::MinOfLanes(kTag, minima));
  DistanceCode high = hn::GetLane(hn::MaxOfLanes(kTag, maxima));
  while (low < high) {
    const DistanceCode middle = low + (high - low) / 2;
    const size_t below_count = codes.size() - count_codes_above(codes, middle);
    if (below_count < count) {
      low = middle + 1;
    } else {
      high = middle;
      if (below_count <= count + count / 8) break;
    }
  }
  return high;
}

template <bool kHasThresholds>
size_t filter_panels(Codes codes, DistanceCode threshold, const DistanceCode* thresholds, uint32_t* indices) {
  size_t count = 0;
  for (size_t first = 0; first < codes.size(); first += ivf::kPanelSize) {
    uint32_t rejected = 0;
    for (size_t lane = 0; lane < ivf::kPanelSize; lane += kLanes) {
      auto limit = hn::Set(kTag, threshold);
      if constexpr (kHasThresholds) limit = hn::Max(limit, hn::LoadU(kTag, thresholds + first + lane));
      rejected |= get_mask_bits(kTag, hn::Gt(hn::LoadU(kTag, &codes[first + lane]), limit)) << lane;
    }
    for (uint32_t lanes = rejected ^ ((1U << ivf::kPanelSize) - 1); lanes != 0; lanes &= lanes - 1)
      indices[count++] = first + std::countr_zero(lanes);
  }
  return count;
}

size_t filter_codes(Codes codes, DistanceCode threshold, const DistanceCode* thresholds, uint32_t* indices) {
  return (thresholds != nullptr ? filter_panels<true> : filter_panels<false>)(codes, threshold, thresholds,
                                                                              indices);
}

size_t locate_min_code(Codes codes) {
  auto minima = hn::Set(kTag, ivf::kPaddingCode);
  for (size_t i = 0; i < codes.size(); i += kLanes) minima = hn::Min(minima, hn::LoadU(kTag, &codes[i]));
  minima = hn::MinOfLanes(kTag, minima);
  for (size_t i = 0;; i += kLanes) {
    if (const uint32_t lanes = get_mask_bits(kTag, hn::Eq(hn::LoadU(kTag, &codes[i]), minima)); lanes != 0)
      return i + std::countr_zero(lanes);
  }
}

}  // namespace
}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(bisect_codes);
HWY_EXPORT(filter_codes);
HWY_EXPORT(locate_min_code);

ivf::DistanceCode ivf::find_threshold(std::span<const DistanceCode> codes, size_t count) {
  return HWY_DYNAMIC_DISPATCH(bisect_codes)(codes, count);
}

size_t ivf::find_codes_up_to(std::span<const DistanceCode> codes, DistanceCode threshold,
                             const DistanceCode* thresholds, uint32_t* indices) {
  return HWY_DYNAMIC_DISPATCH(filter_codes)(codes, threshold, thresholds, indices);
}

size_t ivf::find_min_code(std::span<const DistanceCode> codes) {
  return HWY_DYNAMIC_DISPATCH(locate_min_code)(codes);
}

}  // namespace pgc
#endif
