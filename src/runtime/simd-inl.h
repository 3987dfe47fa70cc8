// SIMD helpers shared by the kernels. Include this after <hwy/foreach_target.h>.
#if defined(PGC_RUNTIME_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PGC_RUNTIME_SIMD_INL_H
#undef PGC_RUNTIME_SIMD_INL_H
#else
#define PGC_RUNTIME_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Bit i of the result is lane i of `mask`.
template <class Tag>
HWY_INLINE uint32_t get_mask_bits(Tag tag, hn::Mask<Tag> mask) {
  static_assert(hn::MaxLanes(Tag()) <= 16);
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(tag, mask, bytes);
  return bytes[0] | (hn::MaxLanes(tag) > 8 ? uint32_t{bytes[1]} << 8 : 0);
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
