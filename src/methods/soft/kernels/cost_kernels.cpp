// Kernels that compute the costs of a tile's rows in one cluster.
#include <algorithm>

#include "methods/soft/kernels/kernels.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "methods/soft/kernels/cost_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "methods/soft/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::soft::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
// Loads two adjacent values from each of `source`, `source + stride`, ...
template <class PartTag>
HWY_INLINE hn::Vec<PartTag> load_pairs(PartTag tag, const double* source, size_t stride) {
  constexpr size_t kPairs = hn::MaxLanes(PartTag()) / 2;
  if constexpr (kPairs == 1) {
    return hn::LoadU(tag, source);
  } else {
    const hn::Half<PartTag> half;
    return hn::Combine(tag, load_pairs(half, source + kPairs / 2 * stride, stride),
                       load_pairs(half, source, stride));
  }
}
#endif

void transpose_tile(const double* points, size_t point_stride, size_t point_count, size_t dims,
                    ColumnView out) {
  if (out.row_count == 1) {
    for (size_t j = 0; j < dims; ++j) hn::Store(hn::Set(kTag, points[j]), kTag, out[j]);
    return;
  }
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  // Gathers are slow on many CPUs, so interleave the even and odd rows, two columns at a time.
  for (; dims >= 2 && i + kLanes <= point_count; i += kLanes) {
    for (size_t pair = 0; pair < dims; pair += 2) {
      const size_t j = std::min(pair, dims - 2);
      const Vec even = load_pairs(kTag, points + i * point_stride + j, 2 * point_stride);
      const Vec odd = load_pairs(kTag, points + (i + 1) * point_stride + j, 2 * point_stride);
      hn::Store(hn::InterleaveLower(kTag, even, odd), kTag, out[j] + i);
      hn::Store(hn::InterleaveUpper(kTag, even, odd), kTag, out[j + 1] + i);
    }
  }
#endif
  for (; i < point_count; ++i) {
    for (size_t j = 0; j < dims; ++j) out[j][i] = points[i * point_stride + j];
  }
  for (size_t j = 0; j < dims; ++j) {
    std::fill(out[j] + point_count, out[j] + out.row_count, out[j][point_count - 1]);
  }
}

// Replaces an overflow, or a NaN caused by one, with kMaxCost.
HWY_INLINE void store_cost(Vec cost, double* destination) {
  const Vec max_cost = hn::Set(kTag, kMaxCost);
  hn::Store(hn::IfThenElse(hn::Lt(cost, max_cost), cost, max_cost), kTag, destination);
}

template <size_t kVectors, bool kScaled>
HWY_INLINE void compute_squared_distances_unrolled(ColumnView tile, size_t dims, const double* center,
                                                   const double* scales, double base, double* costs) {
  for (size_t i = 0; i < tile.row_count; i += kVectors * kLanes) {
    Vec sums[kVectors];
    for (Vec& sum : sums) sum = hn::Set(kTag, base);
    for (size_t j = 0; j < dims; ++j) {
      for (size_t v = 0; v < kVectors; ++v) {
        Vec difference = hn::Sub(hn::Set(kTag, center[j]), hn::Load(kTag, tile[j] + i + v * kLanes));
        if constexpr (kScaled) difference = hn::Mul(difference, hn::Set(kTag, scales[j]));
        sums[v] = hn::MulAdd(difference, difference, sums[v]);
      }
    }
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) store_cost(sums[v], costs + i + v * kLanes);
  }
}

void compute_squared_distances(ColumnView tile, size_t dims, const double* center, const double* scales,
                               double base, double* costs) {
  constexpr size_t kVectors = std::min(kIndependentSumCount, kRowMultiple / kLanes);
  if (scales == nullptr) {
    if (tile.row_count == 1)
      return compute_squared_distances_unrolled<1, false>(tile, dims, center, scales, base, costs);
    return compute_squared_distances_unrolled<kVectors, false>(tile, dims, center, scales, base, costs);
  }
  if (tile.row_count == 1)
    return compute_squared_distances_unrolled<1, true>(tile, dims, center, scales, base, costs);
  compute_squared_distances_unrolled<kVectors, true>(tile, dims, center, scales, base, costs);
}

// Adds the squares of the kOutputs whitened coordinates starting at `first`, loading each column once.
template <size_t kVectors, size_t kOutputs>
HWY_INLINE void add_whitened_squares(const double* rows, size_t stride, size_t dims, const double* whitening,
                                     const double* shifts, size_t first, Vec* sums) {
  Vec outputs[kOutputs][kVectors];
  for (size_t o = 0; o < kOutputs; ++o) {
    for (size_t v = 0; v < kVectors; ++v) outputs[o][v] = hn::Set(kTag, -shifts[first + o]);
  }
  const auto add_column = [&](size_t j, size_t first_output) HWY_ATTR {
    Vec x[kVectors];
    for (size_t v = 0; v < kVectors; ++v) x[v] = hn::Load(kTag, rows + j * stride + v * kLanes);
    for (size_t o = first_output; o < kOutputs; ++o) {
      const Vec factor = hn::Set(kTag, whitening[(first + o) * dims + j]);
      for (size_t v = 0; v < kVectors; ++v) outputs[o][v] = hn::MulAdd(factor, x[v], outputs[o][v]);
    }
  };
  for (size_t j = 0; j < first; ++j) add_column(j, 0);
#pragma GCC unroll 4
  for (size_t o = 0; o < kOutputs; ++o) {
    add_column(first + o, o);
    for (size_t v = 0; v < kVectors; ++v) sums[v] = hn::MulAdd(outputs[o][v], outputs[o][v], sums[v]);
  }
}

template <size_t kVectors>
HWY_INLINE void compute_whitened_distances_unrolled(ColumnView tile, size_t dims, const double* whitening,
                                                    const double* shifts, double base, double* costs) {
  constexpr size_t kOutputs = kHas32Registers ? 4 : 2;
  for (size_t i = 0; i < tile.row_count; i += kVectors * kLanes) {
    Vec sums[kVectors];
    for (Vec& sum : sums) sum = hn::Set(kTag, base);
    // Process the dims % kOutputs remainder first, where the rows of the triangular matrix are shortest.
    size_t first = 0;
    for (; first < dims % kOutputs; ++first)
      add_whitened_squares<kVectors, 1>(tile[0] + i, tile.stride, dims, whitening, shifts, first, sums);
    for (; first < dims; first += kOutputs)
      add_whitened_squares<kVectors, kOutputs>(tile[0] + i, tile.stride, dims, whitening, shifts, first,
                                               sums);
    for (size_t v = 0; v < kVectors; ++v) store_cost(sums[v], costs + i + v * kLanes);
  }
}

void compute_whitened_distances(ColumnView tile, size_t dims, const double* whitening, const double* shifts,
                                double base, double* costs) {
  if (tile.row_count == 1)
    return compute_whitened_distances_unrolled<1>(tile, dims, whitening, shifts, base, costs);
  compute_whitened_distances_unrolled<kUnrollFactor>(tile, dims, whitening, shifts, base, costs);
}

void add_linear_costs(ColumnView tile, size_t dims, const double* poisson_coefficients, double* costs) {
  for (size_t i = 0; i < tile.row_count; i += kLanes) {
    Vec cost = hn::Load(kTag, costs + i);
    for (size_t j = 0; j < dims; ++j)
      cost = hn::MulAdd(hn::Set(kTag, poisson_coefficients[j]), hn::Load(kTag, tile[j] + i), cost);
    store_cost(hn::Max(cost, hn::Set(kTag, -kMaxCost)), costs + i);
  }
}

}  // namespace pgc::soft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::soft {

HWY_EXPORT(transpose_tile);
HWY_EXPORT(compute_squared_distances);
HWY_EXPORT(compute_whitened_distances);
HWY_EXPORT(add_linear_costs);

void transpose_tile(const double* points, size_t point_stride, size_t point_count, size_t dims,
                    ColumnView out) {
  HWY_DYNAMIC_DISPATCH(transpose_tile)(points, point_stride, point_count, dims, out);
}

void compute_squared_distances(ColumnView tile, size_t dims, const double* center, const double* scales,
                               double base, double* costs) {
  HWY_DYNAMIC_DISPATCH(compute_squared_distances)(tile, dims, center, scales, base, costs);
}

void compute_whitened_distances(ColumnView tile, size_t dims, const double* whitening, const double* shifts,
                                double base, double* costs) {
  HWY_DYNAMIC_DISPATCH(compute_whitened_distances)(tile, dims, whitening, shifts, base, costs);
}

void add_linear_costs(ColumnView tile, size_t dims, const double* poisson_coefficients, double* costs) {
  HWY_DYNAMIC_DISPATCH(add_linear_costs)(tile, dims, poisson_coefficients, costs);
}

}  // namespace pgc::soft
#endif
