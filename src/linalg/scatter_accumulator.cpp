#include "linalg/scatter_accumulator.h"

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/scatter_accumulator.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, 8>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);
// A block of the triangle fills about half of the registers.
constexpr size_t kBlockRows = kLanes == 8 || HWY_ARCH_ARM_A64 != 0 ? 4 : 2;
constexpr size_t kBlockVectors = 4;

// A block may read past the diagonal and the last row, into the padding of `vectors`.
template <size_t kVectors>
HWY_INLINE void add_block(const Matrix& vectors, size_t count, size_t size, size_t first_row,
                          size_t first_column, double* triangle) {
  Vec sums[kBlockRows][kVectors];
  for (size_t a = 0; a < kBlockRows; ++a) {
    for (size_t v = 0; v < kVectors; ++v) sums[a][v] = hn::Zero(kTag);
  }
  const size_t stride = vectors.column_count();
  for (const double *vector = vectors[0], *end = vectors[count]; vector != end; vector += stride) {
    Vec column_values[kVectors];
    for (size_t v = 0; v < kVectors; ++v)
      column_values[v] = hn::LoadU(kTag, vector + first_column + v * kLanes);
    for (size_t a = 0; a < kBlockRows; ++a) {
      const Vec row_value = hn::Set(kTag, vector[first_row + a]);
      for (size_t v = 0; v < kVectors; ++v) sums[a][v] = hn::MulAdd(row_value, column_values[v], sums[a][v]);
    }
  }
#pragma GCC unroll 4
  for (size_t a = 0; a < kBlockRows; ++a) {
    const size_t length = first_row + a < size ? first_row + a + 1 : 0;
    double* row = triangle + (length == 0 ? 0 : ScatterAccumulator::get_triangle_size(first_row + a));
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t first = first_column + v * kLanes;
      if (first + kLanes <= length) {
        hn::StoreU(hn::Add(sums[a][v], hn::LoadU(kTag, row + first)), kTag, row + first);
        continue;
      }
      HWY_ALIGN double lanes[kLanes];
      hn::Store(sums[a][v], kTag, lanes);
      for (size_t lane = 0; lane < kLanes && first + lane < length; ++lane) row[first + lane] += lanes[lane];
    }
  }
}

}  // namespace

// Traverses the triangle by column blocks, so that those columns of `vectors` stay in the cache.
void add_outer_products(const Matrix& vectors, size_t count, size_t size, double* triangle) {
  for (size_t first_column = 0; first_column < size; first_column += kBlockVectors * kLanes) {
    for (size_t first_row = first_column; first_row < size; first_row += kBlockRows) {
      switch ((first_row + kBlockRows - first_column + kLanes - 1) / kLanes) {
        case 1:
          add_block<1>(vectors, count, size, first_row, first_column, triangle);
          break;
        case 2:
          add_block<2>(vectors, count, size, first_row, first_column, triangle);
          break;
        case 3:
          add_block<3>(vectors, count, size, first_row, first_column, triangle);
          break;
        default:
          add_block<kBlockVectors>(vectors, count, size, first_row, first_column, triangle);
      }
    }
  }
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(add_outer_products);

ScatterAccumulator::ScatterAccumulator(size_t size, size_t expected_count)
    : size_(size), vectors_(std::clamp<size_t>(expected_count, 1, kBatchSize), get_stride(size), 0.0) {}

void ScatterAccumulator::flush(double* sums) {
  if (pending_count_ == 0) return;
  HWY_DYNAMIC_DISPATCH(add_outer_products)(vectors_, pending_count_, size_, sums);
  poller_.add_cost(std::exchange(pending_count_, 0) * (8 + size_ * size_ / 8));
}

void add_triangle(const double* triangle, size_t size, double* matrix) {
  for (size_t i = 0; i < size; ++i) {
    for (size_t j = 0; j <= i; ++j) matrix[j * size + i] = matrix[i * size + j] += *triangle++;
  }
}

}  // namespace pgc
#endif
