// A dense row-major matrix.
#pragma once

#include <span>

#include "runtime/buffer.h"

namespace pgc {

template <class T>
class BasicMatrix {
 public:
  BasicMatrix() = default;
  BasicMatrix(size_t row_count, size_t column_count)
      : values_(row_count * column_count), row_count_(row_count), column_count_(column_count) {}
  BasicMatrix(size_t row_count, size_t column_count, T value)
      : values_(row_count * column_count, value), row_count_(row_count), column_count_(column_count) {}
  BasicMatrix(Buffer<T> values, size_t row_count, size_t column_count)
      : values_(std::move(values)), row_count_(row_count), column_count_(column_count) {}

  size_t row_count() const { return row_count_; }
  size_t column_count() const { return column_count_; }
  // `row_index` may equal row_count(), which yields the end pointer.
  T* operator[](size_t row_index) {
    return values_.data() + check_index(row_index, row_count_ + 1) * column_count_;
  }
  const T* operator[](size_t row_index) const {
    return values_.data() + check_index(row_index, row_count_ + 1) * column_count_;
  }
  std::span<T> get_row(size_t row_index) { return {(*this)[row_index], column_count_}; }
  std::span<const T> get_row(size_t row_index) const { return {(*this)[row_index], column_count_}; }
  std::span<T> get_values() { return values_; }
  std::span<const T> get_values() const { return values_; }

  // `source` may be a row of this matrix.
  void set_row(size_t row_index, const T* source) {
    if (source != (*this)[row_index]) std::copy_n(source, column_count_, (*this)[row_index]);
  }
  // Returns the new row, uninitialized.
  T* add_row() {
    T* row = values_.append_uninitialized(column_count_);
    ++row_count_;
    return row;
  }
  // `source` must not point into this matrix.
  void add_row(const T* source) { std::copy_n(source, column_count_, add_row()); }
  void resize_rows(size_t row_count) {
    values_.resize(row_count * column_count_);
    row_count_ = row_count;
  }
  bool is_full() const { return values_.size() + column_count_ > values_.capacity(); }
  void shrink_to_fit() { values_.shrink_to_fit(); }
  // Row-major. Leaves the matrix without rows.
  Buffer<T> extract_values() {
    row_count_ = 0;
    return std::move(values_);
  }

 private:
  Buffer<T> values_;
  size_t row_count_ = 0;
  size_t column_count_ = 0;
};

using Matrix = BasicMatrix<double>;
using Float32Matrix = BasicMatrix<float>;

}  // namespace pgc
