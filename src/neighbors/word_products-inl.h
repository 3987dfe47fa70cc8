// Inner products of 16-bit vectors. Include it after <hwy/highway.h>.
#if defined(PGC_WORD_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PGC_WORD_PRODUCTS_INL_H
#undef PGC_WORD_PRODUCTS_INL_H
#else
#define PGC_WORD_PRODUCTS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {

// kCount vectors of sums of products. Each 32-bit lane multiplies a pair of 16-bit values.
template <class WordTag, size_t kCount>
class ProductSums {
 public:
  using Words = hwy::HWY_NAMESPACE::Vec<WordTag>;

  HWY_INLINE ProductSums() {
    for (Words& sum : odd_sums_) sum = hwy::HWY_NAMESPACE::Zero(WordTag());
  }

  HWY_INLINE void add_products(size_t index, Words a, Words b) {
    namespace hn = hwy::HWY_NAMESPACE;
    constexpr hn::Repartition<int16_t, WordTag> kPairTag;
    sums_[index] = __builtin_bit_cast(
        Accumulator,
        hn::ReorderWidenMulAccumulate(WordTag(), hn::BitCast(kPairTag, a), hn::BitCast(kPairTag, b),
                                      __builtin_bit_cast(Words, sums_[index]), odd_sums_[index]));
  }

  HWY_INLINE Words get_sums(size_t index) const {
    return hwy::HWY_NAMESPACE::RearrangeToOddPlusEven(__builtin_bit_cast(Words, sums_[index]),
                                                      odd_sums_[index]);
  }

 private:
  // On x86 every integer vector has 64-bit elements, and GCC copies or spills an accumulator whose type
  // differs from that of its addition.
  using Accumulator [[gnu::vector_size(sizeof(Words))]] = uint32_t;

  Accumulator sums_[kCount] = {};
  // Some targets sum in two halves.
  Words odd_sums_[kCount];
};

// A panel holds kPanelSize vectors: for each pair of dimensions, that pair of each vector. Sum r * kVectors +
// v of the result has the inner products of rows[r] with the vectors from v * Lanes(tag). `dims` is even.
template <size_t kPanelSize, size_t kVectors, size_t kRows, class WordTag>
HWY_INLINE ProductSums<WordTag, kRows * kVectors> multiply_panel(WordTag tag,
                                                                 const int16_t* const (&rows)[kRows],
                                                                 const int16_t* panel, size_t dims) {
  namespace hn = hwy::HWY_NAMESPACE;
  ProductSums<WordTag, kRows * kVectors> sums;
  size_t j = 0;
#pragma GCC unroll 2
  do {
#pragma GCC unroll 8
    for (size_t s = 0; s < kRows * kVectors; ++s) {
      int32_t pair = 0;
      std::memcpy(&pair, rows[s / kVectors] + j, sizeof(pair));
      const auto columns = hn::LoadU(hn::Repartition<int16_t, WordTag>(),
                                     panel + j * kPanelSize + 2 * (s % kVectors) * hn::MaxLanes(tag));
      sums.add_products(s, hn::Set(tag, pair), hn::BitCast(tag, columns));
    }
  } while ((j += 2) < dims);
  return sums;
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
