#include "methods/kmeans/hamerly_kernels.h"

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "methods/kmeans/hamerly_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::kmeans::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
using pgc::HWY_NAMESPACE::get_mask_bits;

using Tag = hn::CappedTag<float, 16>;
constexpr Tag kTag;
constexpr hn::RebindToSigned<Tag> kIndexTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

HWY_INLINE size_t list_set_bits(uint64_t bits, uint32_t first_index, uint32_t* out) {
  size_t count = 0;
  for (; bits != 0; bits &= bits - 1) out[count++] = first_index + hwy::Num0BitsBelowLS1Bit_Nonzero64(bits);
  return count;
}

size_t update_bounds(DistanceBounds bounds, const Buffer<float>& shifts, float other_shift,
                     const DistanceBounds* recomputed, uint32_t first_index, uint32_t* candidates) {
  // A Buffer's capacity is at least one full vector, regardless of its size.
  const auto first_shifts = hn::Load(kTag, shifts.data());
  const bool has_all_shifts = shifts.size() <= kLanes;
  uint64_t unchanged_mask = 0;
  for (size_t offset = 0; offset < kTileSize; offset += kLanes) {
    const auto labels = hn::LoadU(kIndexTag, bounds.nearest + offset);
    const auto shift = has_all_shifts ? hn::TableLookupLanes(first_shifts, hn::IndicesFromVec(kTag, labels))
                                      : hn::GatherIndex(kTag, shifts.data(), labels);
    // The factors round the upper bound up and the lower bound down.
    auto upper = hn::Mul(hn::Add(hn::LoadU(kTag, bounds.upper + offset), shift), hn::Set(kTag, 1 + 0x1p-22F));
    auto lower = hn::Mul(hn::Sub(hn::LoadU(kTag, bounds.lower + offset), hn::Set(kTag, other_shift)),
                         hn::Set(kTag, 1 - 0x1p-22F));
    if (recomputed != nullptr) {
      const auto is_assigned =
          hn::RebindMask(kTag, hn::Eq(labels, hn::LoadU(kIndexTag, recomputed->nearest + offset)));
      upper = hn::IfThenElse(is_assigned, hn::LoadU(kTag, recomputed->upper + offset), upper);
      lower = hn::Min(lower, hn::IfThenElse(is_assigned, hn::LoadU(kTag, recomputed->lower + offset),
                                            hn::LoadU(kTag, recomputed->nearest_lower + offset)));
    }
    hn::StoreU(upper, kTag, bounds.upper + offset);
    hn::StoreU(lower, kTag, bounds.lower + offset);
    unchanged_mask |= uint64_t{get_mask_bits(kTag, hn::Lt(upper, lower))} << offset;
  }
  return list_set_bits(~unchanged_mask, first_index, candidates);
}

double tighten_bounds(const double* squared_distances, const double* weights, size_t count,
                      double scale_factor, float* upper) {
  size_t i = 0;
  const auto tighten_lanes = [&](auto tag) HWY_ATTR {
    const hn::Rebind<float, decltype(tag)> float_tag;
    auto sum = hn::Zero(tag);
    for (; i + hn::Lanes(tag) <= count; i += hn::Lanes(tag)) {
      const auto exact = hn::LoadU(tag, squared_distances + i);
      sum = hn::MulAdd(exact, hn::LoadU(tag, weights + i), sum);
      const auto approximate = hn::DemoteTo(
          float_tag, hn::Mul(hn::Mul(exact, hn::Set(tag, scale_factor)), hn::Set(tag, scale_factor)));
      // The factor covers rounding and the addend covers underflow. A value that overflows exceeds every
      // lower bound in any case.
      const auto bound =
          hn::MulAdd(hn::Sqrt(approximate), hn::Set(float_tag, 1 + 0x1p-20F), hn::Set(float_tag, 0x1p-60F));
      hn::StoreU(bound, float_tag, upper + i);
    }
    return hn::GetLane(hn::SumOfLanes(tag, sum));
  };
  const double vector_sum = tighten_lanes(hn::CappedTag<double, 8>());
  return vector_sum + tighten_lanes(hn::CappedTag<double, 1>());
}

size_t find_reassignment_candidates(DistanceBounds bounds, const int32_t* labels, uint32_t* candidates) {
  uint64_t unchanged_mask = 0;
  for (size_t offset = 0; offset < kTileSize; offset += kLanes) {
    const auto is_same_label =
        hn::Eq(hn::LoadU(kIndexTag, bounds.nearest + offset), hn::LoadU(kIndexTag, labels + offset));
    const auto is_separated =
        hn::Lt(hn::LoadU(kTag, bounds.upper + offset), hn::LoadU(kTag, bounds.lower + offset));
    unchanged_mask |=
        uint64_t{get_mask_bits(kTag, hn::And(hn::RebindMask(kTag, is_same_label), is_separated))} << offset;
  }
  return list_set_bits(~unchanged_mask, 0, candidates);
}

}  // namespace pgc::kmeans::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::kmeans {

HWY_EXPORT(update_bounds);
HWY_EXPORT(tighten_bounds);
HWY_EXPORT(find_reassignment_candidates);

double tighten_bounds(const double* squared_distances, const double* weights, size_t count,
                      double scale_factor, float* upper) {
  return HWY_DYNAMIC_DISPATCH(tighten_bounds)(squared_distances, weights, count, scale_factor, upper);
}

size_t update_bounds(DistanceBounds bounds, const Buffer<float>& shifts, float other_shift,
                     const DistanceBounds* recomputed, uint32_t first_index, uint32_t* candidates) {
  return HWY_DYNAMIC_DISPATCH(update_bounds)(bounds, shifts, other_shift, recomputed, first_index,
                                             candidates);
}

size_t find_reassignment_candidates(DistanceBounds bounds, const int32_t* labels, uint32_t* candidates) {
  return HWY_DYNAMIC_DISPATCH(find_reassignment_candidates)(bounds, labels, candidates);
}

}  // namespace pgc::kmeans
#endif
