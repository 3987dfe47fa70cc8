#include "linalg/linear_combination.h"

#include <algorithm>

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/linear_combination.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <size_t kVectors, class Tag>
HWY_INLINE void combine_block(Tag tag, const double* rows, size_t stride,
                              std::span<const double> coefficients, double* out) {
  hn::Vec<Tag> sums[kVectors];
  for (auto& sum : sums) sum = hn::Zero(tag);
  for (size_t l = 0; l < coefficients.size(); ++l) {
    for (size_t v = 0; v < kVectors; ++v)
      sums[v] = hn::MulAdd(hn::Set(tag, coefficients[l]),
                           hn::LoadU(tag, rows + l * stride + v * hn::Lanes(tag)), sums[v]);
  }
  for (size_t v = 0; v < kVectors; ++v) hn::StoreU(sums[v], tag, out + v * hn::Lanes(tag));
}

// Returns false if `column_count` is less than one block. The last block may overlap the previous one.
template <size_t kVectors, size_t kMaxLanes>
HWY_INLINE bool try_combine_blocks(const double* rows, size_t stride, std::span<const double> coefficients,
                                   size_t column_count, double* out) {
  constexpr hn::CappedTag<double, kMaxLanes> kTag;
  constexpr size_t kBlockColumns = kVectors * hn::MaxLanes(kTag);
  if (column_count < kBlockColumns) return false;
  for (size_t next = 0; next < column_count; next += kBlockColumns) {
    const size_t first_column = std::min(next, column_count - kBlockColumns);
    combine_block<kVectors>(kTag, rows + first_column, stride, coefficients, out + first_column);
  }
  return true;
}

void combine_all_columns(const double* rows, size_t stride, std::span<const double> coefficients,
                         size_t column_count, double* out) {
  if (try_combine_blocks<4, 8>(rows, stride, coefficients, column_count, out)) return;
  if (try_combine_blocks<1, 8>(rows, stride, coefficients, column_count, out)) return;
  if (!try_combine_blocks<1, 2>(rows, stride, coefficients, column_count, out))
    try_combine_blocks<1, 1>(rows, stride, coefficients, column_count, out);
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(combine_all_columns);

void compute_linear_combination(const double* rows, size_t stride, std::span<const double> coefficients,
                                size_t column_count, double* out) {
  HWY_DYNAMIC_DISPATCH(combine_all_columns)(rows, stride, coefficients, column_count, out);
}

}  // namespace pgc
#endif
