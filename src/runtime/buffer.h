// Dynamic array for data that grows with the input. Unlike std::vector, it counts against the memory budget,
// leaves new elements uninitialized, and, when large, uses huge pages and grows without copying.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "runtime/interrupt.h"

namespace pgc {

// AddressSanitizer cannot detect an `index` between `size` and the capacity, so sanitizer builds check it
// here.
inline size_t check_index(size_t index, [[maybe_unused]] size_t size) {
#ifdef PGC_CHECK_BOUNDS
  if (index >= size) __builtin_unreachable();  // UBSan reports this, with a stack trace.
#endif
  return index;
}

// Untyped storage, aligned for any vector load.
class Allocation {
 public:
  Allocation() = default;
  Allocation(Allocation&& other) noexcept { swap(other); }
  Allocation& operator=(Allocation&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Allocation();

  // Reallocates to at least `bytes`, preserving the first `preserved_bytes`.
  void resize(size_t bytes, size_t preserved_bytes);
  void* data() const { return data_; }
  size_t size() const { return bytes_; }

 private:
  void swap(Allocation& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
  }

  void* data_ = nullptr;
  size_t bytes_ = 0;
};

template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);
  static constexpr size_t kItemBytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer.

  // In CPU cycles. Page faults cost more than the copy.
  static constexpr size_t kCostPerItem = (kItemBytes + 1) / 2;

 public:
  using value_type = T;

  Buffer() = default;
  explicit Buffer(size_t size) { resize(size); }
  Buffer(size_t size, T value) { assign(size, value); }
  explicit Buffer(std::span<const T> values) { append(values); }
  Buffer(const Buffer& other) { append(other); }
  Buffer(Buffer&& other) noexcept : memory_(std::move(other.memory_)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(const Buffer& other) {
    if (this != &other) {
      clear();
      append(other);
    }
    return *this;
  }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer moved(std::move(other));
    std::swap(memory_, moved.memory_);
    size_ = moved.size_;
    return *this;
  }
  ~Buffer() = default;

  size_t size() const { return size_; }
  size_t capacity() const { return memory_.size() / kItemBytes; }
  bool empty() const { return size_ == 0; }
  T* data() { return static_cast<T*>(memory_.data()); }
  const T* data() const { return static_cast<const T*>(memory_.data()); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](size_t i) { return data()[check_index(i, size_)]; }
  const T& operator[](size_t i) const { return data()[check_index(i, size_)]; }
  T& back() { return (*this)[size_ - 1]; }
  const T& back() const { return (*this)[size_ - 1]; }

  void clear() { size_ = 0; }
  void reserve(size_t size) {
    if (size > capacity()) memory_.resize(size * kItemBytes, size_ * kItemBytes);
  }
  void resize(size_t size) {
    reserve(size);
    size_ = size;
  }
  void shrink_to_fit() { memory_.resize(size_ * kItemBytes, size_ * kItemBytes); }
  void assign(size_t size, T value) {
    resize(size);
    for_each_block({0, size}, kCostPerItem,
                   [&](IndexRange block) { std::fill(data() + block.begin, data() + block.end, value); });
  }

  // Appends `count` uninitialized elements and returns a pointer to the first.
  T* append_uninitialized(size_t count) {
    if (size_ + count > capacity()) [[unlikely]] {
      // Unused capacity counts against the budget, so large buffers, which mremap does not copy, grow by 1/8.
      constexpr size_t kLargeSize = (size_t{16} << 20) / kItemBytes;
      reserve(size_ + std::max(count, size_ < kLargeSize ? size_ : size_ / 8));
    }
    size_ += count;
    return end() - count;
  }
  void push_back(T value) { *append_uninitialized(1) = value; }
  void append(std::span<const T> values) {
    T* destination = append_uninitialized(values.size());
    for_each_block({0, values.size()}, kCostPerItem, [&](IndexRange block) {
      std::copy_n(values.data() + block.begin, block.size(), destination + block.begin);
    });
  }

  // Moves the storage to a buffer of `size` elements of another type, which starts with the same bytes.
  template <class Other>
  Buffer<Other> reinterpret(size_t size) && {
    memory_.resize(size * sizeof(Other), std::min(size * sizeof(Other), size_ * kItemBytes));
    Buffer<Other> other;
    other.memory_ = std::move(memory_);
    other.size_ = size;
    size_ = 0;
    return other;
  }

 private:
  template <class>
  friend class Buffer;

  Allocation memory_;
  size_t size_ = 0;
};

}  // namespace pgc
