#include "linalg/block_kernels.h"
#include "linalg/sparse_matrix.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/sparse_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kBlockAlignment> kFloats;
constexpr size_t kLaneCount = hn::MaxLanes(kFloats);

// Consecutive entries have separate sums, which shortens the dependency chains.
template <size_t kVectorCount>
HWY_INLINE void multiply_panel(SparseVector vector, const float* block, size_t stride, float* output) {
  constexpr size_t kChainCount = kVectorCount <= 2 ? 4 : 2;
  hn::Vec<decltype(kFloats)> sums[kChainCount][kVectorCount];
  for (auto& chain : sums) {
    for (auto& sum : chain) sum = hn::Zero(kFloats);
  }
  const auto add_entry = [&](size_t entry, size_t chain) HWY_ATTR {
    const float* row = block + vector.indices[entry] * stride;
    const auto value = hn::Set(kFloats, vector.values[entry]);
    for (size_t v = 0; v < kVectorCount; ++v)
      sums[chain][v] = hn::MulAdd(value, hn::LoadU(kFloats, row + v * kLaneCount), sums[chain][v]);
  };
  size_t entry = 0;
  for (; entry + kChainCount <= vector.size; entry += kChainCount) {
    for (size_t chain = 0; chain < kChainCount; ++chain) add_entry(entry + chain, chain);
  }
  for (; entry < vector.size; ++entry) add_entry(entry, 0);
  for (size_t v = 0; v < kVectorCount; ++v) {
    for (size_t chain = 1; chain < kChainCount; ++chain) sums[0][v] = hn::Add(sums[0][v], sums[chain][v]);
    hn::StoreU(sums[0][v], kFloats, output + v * kLaneCount);
  }
}

void multiply_sparse_vector(SparseVector vector, const float* block, size_t stride, size_t column_count,
                            float* output) {
  size_t column = 0;
  for (; column + 4 * kLaneCount <= column_count; column += 4 * kLaneCount)
    multiply_panel<4>(vector, block + column, stride, output + column);
  const size_t vector_count = (column_count - column) / kLaneCount;
  if (vector_count == 3) multiply_panel<3>(vector, block + column, stride, output + column);
  if (vector_count == 2) multiply_panel<2>(vector, block + column, stride, output + column);
  if (vector_count == 1) multiply_panel<1>(vector, block + column, stride, output + column);
}

// The product of two floats is exact as a double, so a fused multiply-add does not change the sums.
void accumulate_sparse_product(SparseVector vector, const SparseMatrix& matrix, double* HWY_RESTRICT sums) {
  constexpr hn::CappedTag<double, 4> kDoubles;
  constexpr hn::Rebind<float, decltype(kDoubles)> kNarrow;
  constexpr size_t kStep = hn::MaxLanes(kDoubles);
  InterruptPoller poller;
  for (size_t entry = 0; entry < vector.size; ++entry) {
    const SparseVector row = matrix.get_row(vector.indices[entry]);
    const double value = vector.values[entry];
    size_t i = 0;
    for (; row.size == matrix.column_count && i + kStep <= row.size; i += kStep) {
      const auto elements = hn::PromoteTo(kDoubles, hn::LoadU(kNarrow, row.values + i));
      hn::StoreU(hn::MulAdd(hn::Set(kDoubles, value), elements, hn::LoadU(kDoubles, sums + i)), kDoubles,
                 sums + i);
    }
    for (; i < row.size; ++i) sums[row.indices[i]] += value * row.values[i];
    poller.add_cost(16 + 4 * row.size);
  }
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(multiply_sparse_vector);
HWY_EXPORT(accumulate_sparse_product);

void multiply_sparse_vector(SparseVector vector, const float* block, size_t stride, size_t column_count,
                            float* output) {
  HWY_DYNAMIC_DISPATCH(multiply_sparse_vector)(vector, block, stride, column_count, output);
}

void accumulate_sparse_product(SparseVector vector, const SparseMatrix& matrix, double* sums) {
  HWY_DYNAMIC_DISPATCH(accumulate_sparse_product)(vector, matrix, sums);
}

}  // namespace pgc
#endif
