// Kernels that accumulate one cluster's moments from rows and their weighted memberships. The moments are
// taken about the center, so that a compact cluster far from the origin loses no precision.
#include <algorithm>

#include "methods/soft/kernels/kernels.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "methods/soft/kernels/moment_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "methods/soft/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::soft::HWY_NAMESPACE {

struct VectorAccumulator {
  Vec partial_sums[kUnrollFactor] = {hn::Zero(kTag), hn::Zero(kTag), hn::Zero(kTag), hn::Zero(kTag)};
  HWY_INLINE VectorAccumulator() {
  }  // NOLINT(modernize-use-equals-default): a defaulted one lacks the instruction set.
  HWY_INLINE double get_total() const {
    return sum_lanes(
        hn::Add(hn::Add(partial_sums[0], partial_sums[1]), hn::Add(partial_sums[2], partial_sums[3])));
  }
};

double sum_values(const double* values, size_t row_count) {
  VectorAccumulator sums;
  for (size_t i = 0; i < row_count; i += kUnrollFactor * kLanes) {
    for (size_t v = 0; v < kUnrollFactor; ++v)
      sums.partial_sums[v] = hn::Add(sums.partial_sums[v], hn::Load(kTag, values + i + v * kLanes));
  }
  return sums.get_total();
}

double sum_products(const double* a, const double* b, size_t row_count) {
  VectorAccumulator sums;
  for (size_t i = 0; i < row_count; i += kUnrollFactor * kLanes) {
    for (size_t v = 0; v < kUnrollFactor; ++v) {
      const size_t index = i + v * kLanes;
      sums.partial_sums[v] =
          hn::MulAdd(hn::Load(kTag, a + index), hn::Load(kTag, b + index), sums.partial_sums[v]);
    }
  }
  return sums.get_total();
}

// Fewer columns get more partial sums each, so that the multiply-add units stay saturated.
template <size_t kColumns, bool kSquares>
HWY_INLINE void add_moment_columns(size_t first, ColumnView tile, const double* center,
                                   const double* weighted_memberships, double* sums, double* squares) {
  constexpr size_t kPartCount = std::min(kUnrollFactor, kIndependentSumCount / kColumns / (kSquares ? 2 : 1));
  Vec differences[kColumns][kPartCount];
  Vec squared_differences[kColumns][kPartCount];
  Vec center_values[kColumns];
  for (size_t j = 0; j < kColumns; ++j) {
    center_values[j] = hn::Set(kTag, center[first + j]);
    for (size_t v = 0; v < kPartCount; ++v) differences[j][v] = squared_differences[j][v] = hn::Zero(kTag);
  }
  size_t i = 0;
  do {
    for (size_t v = 0; v < kPartCount; ++v) {
      const Vec weighted_membership = hn::Load(kTag, weighted_memberships + i + v * kLanes);
#pragma GCC unroll 4
      for (size_t j = 0; j < kColumns; ++j) {
        // The negated difference, because only a subtraction's second operand can be in memory.
        const Vec difference = hn::Sub(center_values[j], hn::Load(kTag, tile[first + j] + i + v * kLanes));
        if constexpr (kSquares) {
          const Vec weighted_difference = hn::Mul(weighted_membership, difference);
          differences[j][v] = hn::Add(differences[j][v], weighted_difference);
          squared_differences[j][v] = hn::MulAdd(weighted_difference, difference, squared_differences[j][v]);
        } else {
          differences[j][v] = hn::MulAdd(weighted_membership, difference, differences[j][v]);
        }
      }
    }
  } while ((i += kPartCount * kLanes) < tile.row_count);
#pragma GCC unroll 4
  for (size_t j = 0; j < kColumns; ++j) {
    for (size_t v = 1; v < kPartCount; ++v) {
      differences[j][0] = hn::Add(differences[j][0], differences[j][v]);
      squared_differences[j][0] = hn::Add(squared_differences[j][0], squared_differences[j][v]);
    }
    sums[first + j] -= sum_lanes(differences[j][0]);
    if constexpr (kSquares) squares[first + j] += sum_lanes(squared_differences[j][0]);
  }
}

template <bool kSquares>
HWY_INLINE void add_moments_unrolled(ColumnView tile, size_t dims, const double* center,
                                     const double* weighted_memberships, double* sums, double* squares) {
  size_t j = 0;
  for (; j + 4 <= dims; j += 4)
    add_moment_columns<4, kSquares>(j, tile, center, weighted_memberships, sums, squares);
  for (; j + 2 <= dims; j += 2)
    add_moment_columns<2, kSquares>(j, tile, center, weighted_memberships, sums, squares);
  if (j < dims) add_moment_columns<1, kSquares>(j, tile, center, weighted_memberships, sums, squares);
}

void add_moments(ColumnView tile, size_t dims, const double* center, const double* weighted_memberships,
                 double* sums, double* squares) {
  if (squares == nullptr)
    return add_moments_unrolled<false>(tile, dims, center, weighted_memberships, sums, squares);
  add_moments_unrolled<true>(tile, dims, center, weighted_memberships, sums, squares);
}

constexpr size_t kBlockSize = kHas32Registers ? 4 : 3;

// The products of the scratch columns of add_scatter(). Column 0 holds the roots of the weighted memberships,
// so its products with the others are the first moments.
struct ScatterProducts {
  ColumnView columns;
  double* sums;
  double* triangle;

  // Adds the products of the kRows columns from `first_row` with the kColumns columns from `first_column`
  // and, if kWithDiagonal, with each other.
  template <size_t kRows, size_t kColumns, bool kWithDiagonal>
  HWY_INLINE void add_block(size_t first_row, size_t first_column) const {
    Vec products[kRows][kColumns + kRows];
    for (auto& row : products) {
      for (Vec& product : row) product = hn::Zero(kTag);
    }
    size_t i = 0;
    do {
      Vec row_values[kRows];
      for (size_t a = 0; a < kRows; ++a) row_values[a] = hn::Load(kTag, columns[first_row + a] + i);
#pragma GCC unroll 4
      for (size_t b = 0; b != kColumns; ++b) {
        const Vec value = hn::Load(kTag, columns[first_column + b] + i);
        for (size_t a = 0; a < kRows; ++a) products[a][b] = hn::MulAdd(row_values[a], value, products[a][b]);
      }
#pragma GCC unroll 4
      for (size_t a = 0; a < kRows; ++a) {
        for (size_t b = 0; kWithDiagonal && b <= a; ++b)
          products[a][kColumns + b] = hn::MulAdd(row_values[a], row_values[b], products[a][kColumns + b]);
      }
    } while ((i += kLanes) < columns.row_count);
#pragma GCC unroll 4
    for (size_t a = 0; a < kRows; ++a) {
#pragma GCC unroll 4
      for (size_t b = 0; b != kColumns; ++b) add_product(first_row + a, first_column + b, products[a][b]);
#pragma GCC unroll 4
      for (size_t b = 0; b < kRows; ++b) {
        if (kWithDiagonal && b <= a) add_product(first_row + a, first_row + b, products[a][kColumns + b]);
      }
    }
  }

  HWY_INLINE void add_product(size_t row, size_t column, Vec product) const {
    if (row > 0)
      (column == 0 ? sums[row - 1] : triangle[(row - 1) * row / 2 + column - 1]) += sum_lanes(product);
  }

  // kRemainder is `column_count` % kBlockSize. The diagonal blocks, which alone have too few independent
  // sums, also take the products with that many columns.
  template <size_t kRemainder = 0>
  void add_blocks(size_t column_count) const {
    if constexpr (kRemainder + 1 < kBlockSize) {
      if (column_count % kBlockSize != kRemainder) return add_blocks<kRemainder + 1>(column_count);
    }
    if constexpr (kRemainder > 1) add_block<kRemainder, 0, true>(0, 0);
    for (size_t first_row = kRemainder; first_row < column_count; first_row += kBlockSize) {
      add_block<kBlockSize, kRemainder, true>(first_row, 0);
      for (size_t first_column = kRemainder; first_column < first_row; first_column += kBlockSize)
        add_block<kBlockSize, kBlockSize, false>(first_row, first_column);
    }
  }
};

// Scales each difference by the square root of its weighted membership, so that the products need no weights.
void scale_all_rows(ColumnView tile, size_t dims, const double* center, const double* weighted_memberships,
                    ColumnView scratch) {
  for (size_t i = 0; i < tile.row_count; i += kUnrollFactor * kLanes) {
    Vec roots[kUnrollFactor];
    for (size_t v = 0; v < kUnrollFactor; ++v) {
      roots[v] = hn::Sqrt(hn::Load(kTag, weighted_memberships + i + v * kLanes));
      hn::Store(roots[v], kTag, scratch[0] + i + v * kLanes);
    }
    for (size_t j = 0; j < dims; ++j) {
      const Vec center_value = hn::Set(kTag, center[j]);
      for (size_t v = 0; v < kUnrollFactor; ++v) {
        const Vec difference = hn::Sub(hn::Load(kTag, tile[j] + i + v * kLanes), center_value);
        hn::Store(hn::Mul(roots[v], difference), kTag, scratch[j + 1] + i + v * kLanes);
      }
    }
  }
}

// Loads values[indices[0]], values[indices[1]], ... Gather instructions are slower on many CPUs.
template <class PartTag>
HWY_INLINE hn::Vec<PartTag> load_indexed(PartTag tag, const double* values, const size_t* indices) {
  constexpr size_t kCount = hn::MaxLanes(PartTag());
  if constexpr (kCount == 1) {
    return hn::Set(tag, values[indices[0]]);
#if HWY_TARGET != HWY_SCALAR
  } else if constexpr (kCount == 2) {
    return hn::OddEven(hn::Set(tag, values[indices[1]]), hn::Set(tag, values[indices[0]]));
  } else {
    const hn::Half<PartTag> half;
    return hn::Combine(tag, load_indexed(half, values, indices + kCount / 2),
                       load_indexed(half, values, indices));
#endif
  }
}

// The same for the rows above `negligible_weight`. Returns their count, padded with zeros to whole vectors.
size_t scale_significant_rows(ColumnView tile, size_t dims, const double* center,
                              const double* weighted_memberships, double negligible_weight,
                              ColumnView scratch) {
  size_t indices[kMaxTileRowCount + kLanes];
  size_t count = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < tile.row_count; ++i) {
    indices[count] = i;
    count += weighted_memberships[i] > negligible_weight ? 1 : 0;
  }
  if (count == 0) return 0;
  std::fill_n(indices + count, kLanes, indices[0]);
  for (size_t i = 0; i < count; i += kLanes) {
    size_t rows[kLanes];
    for (size_t lane = 0; lane < kLanes; ++lane) rows[lane] = indices[i + lane];
    const Vec root = hn::IfThenElseZero(hn::FirstN(kTag, std::min(kLanes, count - i)),
                                        hn::Sqrt(load_indexed(kTag, weighted_memberships, rows)));
    hn::Store(root, kTag, scratch[0] + i);
    for (size_t j = 0; j < dims; ++j) {
      const Vec difference = hn::Sub(load_indexed(kTag, tile[j], rows), hn::Set(kTag, center[j]));
      hn::Store(hn::Mul(root, difference), kTag, scratch[j + 1] + i);
    }
  }
  return (count + kLanes - 1) / kLanes * kLanes;
}

void add_scatter(ColumnView tile, size_t dims, const double* center, const double* weighted_memberships,
                 double negligible_weight, ColumnView scratch, double* sums, double* triangle) {
  // With fewer dimensions, the products cost less than removing rows does.
  constexpr size_t kMinCompactedDims = 8;
  size_t negligible_count = 0;
  for (size_t i = 0; dims >= kMinCompactedDims && i < tile.row_count; i += kLanes)
    negligible_count += hn::CountTrue(
        kTag, hn::Le(hn::Load(kTag, weighted_memberships + i), hn::Set(kTag, negligible_weight)));
  if (4 * negligible_count < tile.row_count) {
    scale_all_rows(tile, dims, center, weighted_memberships, scratch);
  } else {
    scratch.row_count =
        scale_significant_rows(tile, dims, center, weighted_memberships, negligible_weight, scratch);
  }
  if (scratch.row_count > 0) ScatterProducts{scratch, sums, triangle}.add_blocks(dims + 1);
}

}  // namespace pgc::soft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::soft {

HWY_EXPORT(sum_values);
HWY_EXPORT(sum_products);
HWY_EXPORT(add_moments);
HWY_EXPORT(add_scatter);

double sum_values(const double* values, size_t row_count) {
  return HWY_DYNAMIC_DISPATCH(sum_values)(values, row_count);
}

double sum_products(const double* a, const double* b, size_t row_count) {
  return HWY_DYNAMIC_DISPATCH(sum_products)(a, b, row_count);
}

void add_moments(ColumnView tile, size_t dims, const double* center, const double* weighted_memberships,
                 double* sums, double* squares) {
  HWY_DYNAMIC_DISPATCH(add_moments)(tile, dims, center, weighted_memberships, sums, squares);
}

void add_scatter(ColumnView tile, size_t dims, const double* center, const double* weighted_memberships,
                 double negligible_weight, ColumnView scratch, double* sums, double* triangle) {
  HWY_DYNAMIC_DISPATCH(add_scatter)(tile, dims, center, weighted_memberships, negligible_weight, scratch,
                                    sums, triangle);
}

}  // namespace pgc::soft
#endif
