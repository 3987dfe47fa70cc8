#include "neighbors/quantized_vectors.h"

#include <cmath>

#include "distance/euclidean.h"
#include "neighbors/float_scaling.h"
#include "runtime/parallel.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/quantized_vectors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "neighbors/word_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 8> kFloatTag;
constexpr hn::RebindToSigned<decltype(kFloatTag)> kWordTag;
template <class T>
constexpr hn::Rebind<T, decltype(kFloatTag)> kNarrowTag;
constexpr size_t kLanes = hn::MaxLanes(kFloatTag);
constexpr size_t kColumns = QuantizedVectors::kColumnBlockSize;
constexpr size_t kPanelSize = 16;
// With fewer columns, transposing the rows costs more than it saves.
constexpr size_t kMinPanelColumnCount = 48;

template <class T>
HWY_INLINE auto load_floats(const T* values) {
  return hn::ConvertTo(kFloatTag, hn::PromoteTo(kWordTag, hn::LoadU(kNarrowTag<T>, values)));
}

// Returns the squared norm of `out`.
template <class T>
int32_t round_to_integers(const float* vector, float factor, size_t padded_dims, T* out) {
  auto squares = hn::Zero(kWordTag);
  for (size_t j = 0; j < padded_dims; j += kLanes) {
    const auto rounded =
        hn::NearestInt(hn::Mul(hn::LoadU(kFloatTag, vector + j), hn::Set(kFloatTag, factor)));
    hn::StoreU(hn::DemoteTo(kNarrowTag<T>, rounded), kNarrowTag<T>, out + j);
    squares = hn::Add(squares, hn::Mul(rounded, rounded));
  }
  return hn::GetLane(hn::SumOfLanes(kWordTag, squares));
}

int32_t round_to_words(const float* vector, float factor, size_t padded_dims, int16_t* out) {
  return round_to_integers(vector, factor, padded_dims, out);
}

void subtract_and_scale(const double* point, const double* origin, double factor, size_t dims,
                        float* HWY_RESTRICT out) {
  for (size_t j = 0; j < dims; ++j) out[j] = static_cast<float>((point[j] - origin[j]) * factor);
}

void blend_vectors(const QuantizedVectors& vectors, size_t row_index, float row_factor, float vector_factor,
                   float* vector) {
  const size_t padded_dims = QuantizedVectors::get_padded_dims(vectors.dims());
  const auto blend = [&](const auto* row) HWY_ATTR {
    for (size_t j = 0; j < padded_dims; j += kLanes) {
      const auto scaled = hn::Mul(hn::Set(kFloatTag, vector_factor), hn::LoadU(kFloatTag, vector + j));
      hn::StoreU(hn::MulAdd(hn::Set(kFloatTag, row_factor), load_floats(row + j), scaled), kFloatTag,
                 vector + j);
    }
  };
  vectors.visit_row(row_index, blend);
}

template <size_t kCount, class T>
std::array<float, kCount> compute_mixed_distances(const T* row, float scale,
                                                  const std::array<const float*, kCount>& vectors,
                                                  size_t padded_dims) {
  // Two sums per vector hide the latency of the additions.
  hn::Vec<decltype(kFloatTag)> sums[2][kCount];
  for (size_t v = 0; v < kCount; ++v) sums[0][v] = sums[1][v] = hn::Zero(kFloatTag);
  for (size_t j = 0; j < padded_dims; j += 2 * kLanes) {
    for (size_t half = 0; half < 2; ++half) {
      const auto values = load_floats(row + j + half * kLanes);
      for (size_t v = 0; v < kCount; ++v) {
        const auto difference = hn::NegMulAdd(hn::Set(kFloatTag, scale), values,
                                              hn::LoadU(kFloatTag, vectors[v] + j + half * kLanes));
        sums[half][v] = hn::MulAdd(difference, difference, sums[half][v]);
      }
    }
  }
  std::array<float, kCount> distances{};
  for (size_t v = 0; v < kCount; ++v)
    distances[v] = hn::GetLane(hn::SumOfLanes(kFloatTag, hn::Add(sums[0][v], sums[1][v])));
  return distances;
}

float compute_row_distance(const QuantizedVectors& vectors, size_t row_index, float scale,
                           const float* vector) {
  return vectors.visit_row(row_index, [&](const auto* row) HWY_ATTR {
    return compute_mixed_distances<1>(row, scale, {vector},
                                      QuantizedVectors::get_padded_dims(vectors.dims()))[0];
  });
}

std::array<float, 2> compute_row_distances(const QuantizedVectors& vectors, size_t row_index,
                                           const std::array<const float*, 2>& others) {
  return vectors.visit_row(row_index, [&](const auto* row) HWY_ATTR {
    return compute_mixed_distances(row, vectors.get_scale(row_index), others,
                                   QuantizedVectors::get_padded_dims(vectors.dims()));
  });
}

ByteRow round_to_bytes(const float* vector, size_t padded_dims, int8_t* out) {
  auto maxima = hn::Set(kFloatTag, 1);
  for (size_t j = 0; j < padded_dims; j += kLanes)
    maxima = hn::Max(maxima, hn::Abs(hn::LoadU(kFloatTag, vector + j)));
  const float scale = hn::GetLane(hn::MaxOfLanes(kFloatTag, maxima)) / INT8_MAX;
  const int32_t squared_norm = round_to_integers(vector, 1 / scale, padded_dims, out);
  return {scale, squared_norm, std::sqrt(compute_mixed_distances<1>(out, scale, {vector}, padded_dims)[0])};
}

using ColumnBlock = const int16_t* [kColumns];

// Stores the kRows x kColumns inner products. No sum overflows, since every norm is below 2^15.
template <size_t kRows, class T>
HWY_INLINE void multiply_block(const T* const* rows, const ColumnBlock& columns, size_t padded_dims,
                               int32_t (*out)[kColumns]) {
  constexpr hn::Repartition<int16_t, decltype(kWordTag)> kPairTag;
  constexpr hn::Repartition<int64_t, decltype(kWordTag)> kLongTag;
  constexpr hn::FixedTag<int32_t, kColumns> kBlockTag;
  using Words = hn::Vec<decltype(kWordTag)>;
  ProductSums<std::remove_const_t<decltype(kWordTag)>, kRows * kColumns> sums;
  size_t j = 0;
  do {
    hn::Vec<decltype(kPairTag)> row_values[kRows];
    for (size_t r = 0; r < kRows; ++r) {
      if constexpr (sizeof(T) == 1) {
        row_values[r] = hn::PromoteTo(kPairTag, hn::LoadU(hn::Rebind<T, decltype(kPairTag)>(), rows[r] + j));
      } else {
        row_values[r] = hn::LoadU(kPairTag, rows[r] + j);
      }
    }
#pragma GCC unroll 4
    for (size_t c = 0; c < kColumns; ++c) {
      const auto column = hn::LoadU(kPairTag, columns[c] + j);
#pragma GCC unroll 4
      for (size_t r = 0; r < kRows; ++r) {
        sums.add_products(r * kColumns + c, hn::BitCast(kWordTag, row_values[r]),
                          hn::BitCast(kWordTag, column));
      }
    }
  } while ((j += 2 * kLanes) < padded_dims);

  // A transposing reduction: lane c of each 128-bit block of `totals` sums that block of column c.
#pragma GCC unroll 4
  for (size_t r = 0; r < kRows; ++r) {
    const auto add_pair = [&](size_t c) HWY_ATTR {
      const Words a = sums.get_sums(r * kColumns + c);
      const Words b = sums.get_sums(r * kColumns + c + 1);
      return hn::BitCast(kLongTag,
                         hn::Add(hn::InterleaveLower(kWordTag, a, b), hn::InterleaveUpper(kWordTag, a, b)));
    };
    const auto first = add_pair(0);
    const auto second = add_pair(2);
    HWY_ALIGN int32_t totals[kLanes];
    hn::Store(hn::Add(hn::BitCast(kWordTag, hn::InterleaveLower(kLongTag, first, second)),
                      hn::BitCast(kWordTag, hn::InterleaveUpper(kLongTag, first, second))),
              kWordTag, totals);
    auto products = hn::Load(kBlockTag, totals);
    if constexpr (kLanes > kColumns) products = hn::Add(products, hn::Load(kBlockTag, totals + kColumns));
    hn::StoreU(products, kBlockTag, out[r]);
  }
}

template <class T>
void compute_typed_distances(const QuantizedVectors& vectors, std::span<const uint32_t> rows,
                             const QuantizedVectors& others, std::span<const uint32_t> columns, float* out,
                             size_t stride) {
  constexpr hn::CappedTag<float, kColumns> kBlockTag;
  constexpr hn::RebindToSigned<decltype(kBlockTag)> kProductTag;
  const size_t padded_dims = QuantizedVectors::get_padded_dims(vectors.dims());
  for (size_t first_column = 0; first_column < columns.size(); first_column += kColumns) {
    ColumnBlock column_values;
    float column_scales[kColumns];
    float column_norms[kColumns];
    for (size_t c = 0; c < kColumns; ++c) {
      const uint32_t column = columns[std::min(first_column + c, columns.size() - 1)];
      column_values[c] = others.get_values(column);
      column_scales[c] = 2 * others.get_scale(column);
      column_norms[c] = others.get_squared_norm(column);
    }
    const auto compute_rows = [&]<size_t kRows>(size_t first_row) HWY_ATTR {
      const T* row_values[kRows];
      for (size_t r = 0; r < kRows; ++r) row_values[r] = vectors.get_values<T>(rows[first_row + r]);
      int32_t products[kRows][kColumns];
      multiply_block<kRows>(row_values, column_values, padded_dims, products);
      for (size_t r = 0; r < kRows; ++r) {
        const uint32_t row = rows[first_row + r];
        for (size_t c = 0; c < kColumns; c += hn::Lanes(kBlockTag)) {
          const auto scales =
              hn::Mul(hn::Set(kBlockTag, vectors.get_scale(row)), hn::LoadU(kBlockTag, column_scales + c));
          const auto norms = hn::Add(hn::Set(kBlockTag, vectors.get_squared_norm(row)),
                                     hn::LoadU(kBlockTag, column_norms + c));
          const auto product = hn::ConvertTo(kBlockTag, hn::LoadU(kProductTag, products[r] + c));
          hn::StoreU(hn::Sub(norms, hn::Mul(scales, product)), kBlockTag,
                     out + (first_row + r) * stride + first_column + c);
        }
      }
    };
    size_t first_row = 0;
    for (; first_row + 2 <= rows.size(); first_row += 2) compute_rows.template operator()<2>(first_row);
    if (first_row < rows.size()) compute_rows.template operator()<1>(first_row);
  }
}

template <class T>
HWY_INLINE void transpose_pairs(const T* const (&rows)[kPanelSize], size_t padded_dims,
                                int16_t* HWY_RESTRICT panel) {
  for (size_t first = 0; first < padded_dims; first += 16) {
    int16_t words[kPanelSize][16];
    for (size_t r = 0; r < kPanelSize; ++r) std::copy_n(rows[r] + first, 16, words[r]);
    for (size_t j = 0; j < 16; j += 2) {
      for (size_t r = 0; r < kPanelSize; ++r)
        std::memcpy(panel + (first + j) * kPanelSize + 2 * r, &words[r][j], 2 * sizeof(int16_t));
    }
  }
}

// The same for kPanelSize rows, which it transposes first. That saves the horizontal sums.
template <class T>
void compute_panel_distances(const QuantizedVectors& vectors, const uint32_t* rows,
                             const QuantizedVectors& others, std::span<const uint32_t> columns,
                             float* HWY_RESTRICT out, size_t stride) {
  constexpr size_t kVectors = 2;
  const size_t padded_dims = QuantizedVectors::get_padded_dims(vectors.dims());
  Buffer<int16_t> panel(kPanelSize * padded_dims);
  float row_scales[kPanelSize];
  float row_norms[kPanelSize];
  const T* row_values[kPanelSize];
  for (size_t r = 0; r < kPanelSize; ++r) {
    row_values[r] = vectors.get_values<T>(rows[r]);
    row_scales[r] = vectors.get_scale(rows[r]);
    row_norms[r] = vectors.get_squared_norm(rows[r]);
  }
  transpose_pairs(row_values, padded_dims, panel.data());
  for (size_t first_column = 0; first_column < columns.size(); first_column += kColumns) {
    ColumnBlock column_values;
    uint32_t block[kColumns];
    for (size_t c = 0; c < kColumns; ++c) {
      block[c] = columns[std::min(first_column + c, columns.size() - 1)];
      column_values[c] = others.get_values(block[c]);
    }
    float distances[kColumns][kPanelSize];
    for (size_t first_row = 0; first_row < kPanelSize; first_row += kVectors * kLanes) {
      const auto sums =
          multiply_panel<kPanelSize, kVectors>(kWordTag, column_values, &panel[2 * first_row], padded_dims);
#pragma GCC unroll 8
      for (size_t s = 0; s < kColumns * kVectors; ++s) {
        const size_t c = s / kVectors;
        const size_t r = first_row + s % kVectors * kLanes;
        const auto scales =
            hn::Mul(hn::LoadU(kFloatTag, row_scales + r), hn::Set(kFloatTag, 2 * others.get_scale(block[c])));
        const auto norms = hn::Add(hn::LoadU(kFloatTag, row_norms + r),
                                   hn::Set(kFloatTag, others.get_squared_norm(block[c])));
        hn::StoreU(hn::Sub(norms, hn::Mul(scales, hn::ConvertTo(kFloatTag, sums.get_sums(s)))), kFloatTag,
                   &distances[c][r]);
      }
    }
    for (size_t r = 0; r < kPanelSize; ++r) {
      for (size_t c = 0; c < kColumns; ++c) out[r * stride + first_column + c] = distances[c][r];
    }
  }
}

void compute_distance_matrix(const QuantizedVectors& vectors, std::span<const uint32_t> rows,
                             const QuantizedVectors& others, std::span<const uint32_t> columns, float* out,
                             size_t stride) {
  vectors.visit_row(0, [&]<class T>(const T*) HWY_ATTR {
    size_t first = 0;
    for (; columns.size() >= kMinPanelColumnCount && first + kPanelSize <= rows.size(); first += kPanelSize)
      compute_panel_distances<T>(vectors, &rows[first], others, columns, out + first * stride, stride);
    if (first < rows.size())
      compute_typed_distances<T>(vectors, rows.subspan(first), others, columns, out + first * stride, stride);
  });
}

}  // namespace
}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {
namespace {

// The norm of a row before rounding. Rounding adds at most sqrt(dims) / 2, which leaves it below 2^15.
constexpr double kIntegerNorm = 32'000;
// A smaller norm is inexact, because its square underflows. Such a row is stored as zero.
constexpr double kMinNorm = 1e-140;

}  // namespace

HWY_EXPORT(round_to_words);
HWY_EXPORT(round_to_bytes);
HWY_EXPORT(subtract_and_scale);
HWY_EXPORT(blend_vectors);
HWY_EXPORT(compute_row_distance);
HWY_EXPORT(compute_row_distances);
HWY_EXPORT(compute_distance_matrix);

QuantizedVectors::QuantizedVectors(size_t row_count, size_t dims)
    : dims_(dims),
      values_(row_count * get_padded_dims(dims), 0),
      scales_(row_count, 0.0F),
      squared_norms_(row_count, 0.0F) {}

QuantizedVectors::QuantizedVectors(InputView points, Precision precision)
    : dims_(points.dims()),
      values_(precision == Precision::int16 ? points.size() * get_padded_dims(dims_) : 0),
      byte_values_(precision == Precision::int8 ? points.size() * get_padded_dims(dims_) : 0),
      errors_(precision == Precision::int8 ? points.size() : 0),
      scales_(points.size()),
      squared_norms_(points.size()),
      origin_(compute_approximate_median(points)) {
  // Each row is normalized first, so that one pass suffices. The common scale is applied afterwards.
  const size_t padded_dims = get_padded_dims(dims_);
  Buffer<double> norms(size());
  parallel_for_blocks(size(), 2 * dims_, [&](IndexRange block) {
    Buffer<float> vector(padded_dims, 0.0F);
    PointReader reader(points);
    for (size_t i = block.begin; i < block.end; ++i) {
      const double* point = reader.read_point(i);
      norms[i] = std::sqrt(pgc::compute_squared_distance(point, origin_.data(), dims_));
      HWY_DYNAMIC_DISPATCH(subtract_and_scale)
      (point, origin_.data(), norms[i] > kMinNorm ? kIntegerNorm / norms[i] : 0, dims_, vector.data());
      if (precision == Precision::int16) {
        scales_[i] = 1;
        squared_norms_[i] = static_cast<float>(
            HWY_DYNAMIC_DISPATCH(round_to_words)(vector.data(), 1, padded_dims, &values_[i * padded_dims]));
        continue;
      }
      const auto row =
          HWY_DYNAMIC_DISPATCH(round_to_bytes)(vector.data(), padded_dims, &byte_values_[i * padded_dims]);
      scales_[i] = row.scale;
      squared_norms_[i] = static_cast<float>(row.squared_norm);
      errors_[i] = row.error;
    }
  });
  double max_norm = 0;
  for_each_index({0, size()}, 2, [&](size_t i) { max_norm = std::max(max_norm, norms[i]); });
  // With norms below 2^40, squares neither overflow nor, for any useful range of norms, underflow.
  scale_factor_ = std::ldexp(1.0, 39 - std::ilogb(std::max(max_norm, 0x1p70 * kMinNorm)));
  for_each_index({0, size()}, 8, [&](size_t i) {
    const auto unit = static_cast<float>(norms[i] * scale_factor_ / kIntegerNorm);
    if (!errors_.empty()) errors_[i] *= unit;
    scales_[i] *= unit;
    squared_norms_[i] *= scales_[i] * scales_[i];
  });
}

// A vector c at distance D from x has |x| + |c| <= 2 |x| + D. Quantization changes the distance by less than
// relative_error (|x| + |c|), and float rounding by less than 2^-10 (|x| + |c|). The factor
// 1.1 allows for the errors of |x| and D themselves, and the constant term for underflow.
double QuantizedVectors::add_max_error(size_t row, double distance) const {
  const double relative_error = (std::sqrt(static_cast<double>(dims_)) / 2 + 1) / kIntegerNorm;
  const double norms = 1.1 * (2 * std::sqrt(static_cast<double>(squared_norms_[row])) + distance);
  return distance + (relative_error + 0x1p-10) * norms + 0x1p-20 +
         (errors_.empty() ? 0 : 1.01 * errors_[row]);
}

void QuantizedVectors::to_row_coordinates(const double* point, float* out) const {
  HWY_DYNAMIC_DISPATCH(subtract_and_scale)(point, origin_.data(), scale_factor_, dims_, out);
}

void QuantizedVectors::set_row(size_t row, const float* vector) {
  const size_t padded_dims = get_padded_dims(dims_);
  // With a scale of 0, the row is the origin.
  const float norm = std::sqrt(HWY_DYNAMIC_DISPATCH(compute_row_distance)(*this, row, 0, vector));
  const float scale = scales_[row] = norm / static_cast<float>(kIntegerNorm);
  const int32_t integer_norm = HWY_DYNAMIC_DISPATCH(round_to_words)(vector, norm > 0x1p-40F ? 1 / scale : 0,
                                                                    padded_dims, &values_[row * padded_dims]);
  squared_norms_[row] = static_cast<float>(integer_norm) * (scale * scale);
}

void QuantizedVectors::copy_row(size_t row, const QuantizedVectors& source, size_t source_row) {
  const size_t padded_dims = get_padded_dims(dims_);
  std::copy_n(source.get_values(source_row), padded_dims, &values_[row * padded_dims]);
  scales_[row] = source.scales_[source_row];
  squared_norms_[row] = source.squared_norms_[source_row];
}

void QuantizedVectors::blend_into(size_t row, float row_factor, float vector_factor, float* vector) const {
  HWY_DYNAMIC_DISPATCH(blend_vectors)
  (*this, row, row_factor * scales_[row], vector_factor, vector);
}

float QuantizedVectors::compute_squared_distance(size_t row, const float* vector) const {
  return HWY_DYNAMIC_DISPATCH(compute_row_distance)(*this, row, scales_[row], vector);
}

std::array<float, 2> QuantizedVectors::compute_squared_distances(
    size_t row, const std::array<const float*, 2>& vectors) const {
  return HWY_DYNAMIC_DISPATCH(compute_row_distances)(*this, row, vectors);
}

void QuantizedVectors::compute_squared_distances(std::span<const uint32_t> rows,
                                                 const QuantizedVectors& others,
                                                 std::span<const uint32_t> columns, float* out,
                                                 size_t stride) const {
  HWY_DYNAMIC_DISPATCH(compute_distance_matrix)(*this, rows, others, columns, out, stride);
}

}  // namespace pgc
#endif
