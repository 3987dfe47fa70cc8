// Vectors stored as 16-bit or 8-bit integers, each with its own scale. They take a fraction of the memory of
// floats, and their products are exact integers, so a distance depends on the instruction set only by float
// rounding.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <tuple>

#include "distance/input.h"

namespace pgc {

// The result of rounding a vector to 8 bits: the vector is within `error` of `scale` times the integers.
struct ByteRow {
  float scale;
  int32_t squared_norm;
  float error;
};

class QuantizedVectors {
 public:
  // Distances are computed for this many columns at once.
  static constexpr size_t kColumnBlockSize = 4;
  // 8-bit vectors cannot be set, nor serve as the columns of compute_squared_distances().
  enum class Precision : uint8_t { int8, int16 };

  // The rows have 16 bits, and are zero until they are set.
  QuantizedVectors(size_t row_count, size_t dims);
  // Row i is (points[i] - origin) * get_scale_factor(). `points` is dense or compact, without categories.
  explicit QuantizedVectors(InputView points, Precision precision = Precision::int16);

  // The length of a float vector that the functions below take. Its elements from dims() on are zero.
  static size_t get_padded_dims(size_t dims) { return (dims + 15) / 16 * 16; }
  static size_t pad_column_count(size_t count) {
    return (count + kColumnBlockSize - 1) / kColumnBlockSize * kColumnBlockSize;
  }
  static size_t estimate_bytes(size_t row_count, size_t dims, Precision precision = Precision::int16) {
    return row_count * (get_padded_dims(dims) * (precision == Precision::int8 ? 1 : 2) + 3 * sizeof(float) +
                        sizeof(double));
  }

  size_t size() const { return scales_.size(); }
  size_t dims() const { return dims_; }
  double get_scale_factor() const { return scale_factor_; }
  float get_squared_norm(size_t row) const { return squared_norms_[row]; }
  // Given either the true or the computed distance from `row` to a row of any QuantizedVectors, returns an
  // upper bound of the other.
  double add_max_error(size_t row, double distance) const;
  // In CPU cycles.
  size_t estimate_distance_cost() const { return 8 + dims_ / 16; }

  void to_row_coordinates(const double* point, float* out) const;

  // T must match the precision.
  template <class T = int16_t>
  const T* get_values(size_t row) const {
    return std::get<const Buffer<T>&>(std::tie(values_, byte_values_)).data() + row * get_padded_dims(dims_);
  }
  // Calls visitor(const int8_t*) or visitor(const int16_t*).
  [[gnu::always_inline]] auto visit_row(size_t row, const auto& visitor) const {
    return byte_values_.empty() ? visitor(get_values<int16_t>(row)) : visitor(get_values<int8_t>(row));
  }
  [[gnu::always_inline]] void prefetch_row(size_t row) const {
    visit_row(row, [&]<class T>(const T* values) __attribute__((always_inline)) {
      for (size_t j = 0; j < dims_; j += 64 / sizeof(T)) __builtin_prefetch(values + j);
    });
  }
  // Also prefetches the squared norms.
  [[gnu::always_inline]] void prefetch_scales(IndexRange rows) const {
    for (size_t row = rows.begin; row < rows.end; row += 64 / sizeof(float)) {
      __builtin_prefetch(&scales_[row]);
      __builtin_prefetch(&squared_norms_[row]);
    }
  }
  void set_row(size_t row, const float* vector);
  // `source` has 16 bits and the same dimension.
  void copy_row(size_t row, const QuantizedVectors& source, size_t source_row);
  // vector = vector_factor * vector + row_factor * (this row).
  void blend_into(size_t row, float row_factor, float vector_factor, float* vector) const;
  float compute_squared_distance(size_t row, const float* vector) const;
  // The same for two vectors, in little more time.
  std::array<float, 2> compute_squared_distances(size_t row,
                                                 const std::array<const float*, 2>& vectors) const;
  // out[r * stride + c] is the squared distance from rows[r] to row columns[c] of `others`; rounding can make
  // it slightly negative. `stride` is at least pad_column_count(columns.size()).
  void compute_squared_distances(std::span<const uint32_t> rows, const QuantizedVectors& others,
                                 std::span<const uint32_t> columns, float* out, size_t stride) const;

  float get_scale(size_t row) const { return scales_[row]; }

 private:
  size_t dims_;
  // One of these two is empty.
  Buffer<int16_t> values_;
  Buffer<int8_t> byte_values_;
  // For 8 bits: the distance of each row from its point.
  Buffer<float> errors_;
  Buffer<float> scales_;
  Buffer<float> squared_norms_;
  Buffer<double> origin_;
  double scale_factor_ = 1;
};

}  // namespace pgc
