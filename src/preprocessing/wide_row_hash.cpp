#include "preprocessing/wide_row_hash.h"

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "preprocessing/wide_row_hash.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

// Sums the products for the values from `index`, as far as they fill vectors, and advances `index`.
template <class Tag, class T>
HWY_INLINE uint64_t sum_products(Tag tag, const T* values, const double* origins,
                                 std::span<const uint64_t> keys, size_t& index) {
  const hn::RebindToUnsigned<Tag> long_tag;
  const hn::Repartition<uint32_t, Tag> word_tag;
  auto sums = hn::Zero(long_tag);
  for (; index + hn::Lanes(tag) <= keys.size(); index += hn::Lanes(tag)) {
    hn::Vec<Tag> doubles;
    if constexpr (std::is_same_v<T, float>) {
      doubles = hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, Tag>(), values + index));
    } else {
      doubles = hn::LoadU(tag, values + index);
    }
    const auto offsets = hn::Sub(hn::Add(doubles, hn::Zero(tag)), hn::LoadU(tag, origins + index));
    const auto words =
        hn::Add(hn::BitCast(word_tag, offsets), hn::BitCast(word_tag, hn::LoadU(long_tag, &keys[index])));
    const auto high_words = hn::BitCast(word_tag, hn::ShiftRight<32>(hn::BitCast(long_tag, words)));
    sums = hn::Add(sums, hn::MulEven(words, high_words));
  }
  return hn::GetLane(hn::SumOfLanes(long_tag, sums));
}

template <class T>
uint64_t hash_values(const T* values, const double* origins, std::span<const uint64_t> keys) {
  size_t index = 0;
  const uint64_t sum = sum_products(hn::ScalableTag<double>(), values, origins, keys, index);
  return sum + sum_products(hn::CappedTag<double, 1>(), values, origins, keys, index);
}

uint64_t hash_floats(const float* values, const double* origins, std::span<const uint64_t> keys) {
  return hash_values(values, origins, keys);
}

uint64_t hash_doubles(const double* values, const double* origins, std::span<const uint64_t> keys) {
  return hash_values(values, origins, keys);
}

}  // namespace
}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(hash_floats);
HWY_EXPORT(hash_doubles);

uint64_t hash_wide_row(const float* values, const double* origins, std::span<const uint64_t> keys) {
  return HWY_DYNAMIC_DISPATCH(hash_floats)(values, origins, keys);
}

uint64_t hash_wide_row(const double* values, const double* origins, std::span<const uint64_t> keys) {
  return HWY_DYNAMIC_DISPATCH(hash_doubles)(values, origins, keys);
}

}  // namespace pgc
#endif
