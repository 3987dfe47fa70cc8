// Batched symmetric rank-k update: the sum of outer products that forms a scatter or covariance matrix.
#pragma once

#include "runtime/matrix.h"

namespace pgc {

// Buffers vectors and adds their outer products to `sums` one batch at a time. Not thread-safe.
class ScatterAccumulator {
 public:
  static size_t estimate_bytes(size_t size) { return kBatchSize * get_stride(size) * sizeof(double); }
  // `sums` is a packed row-major lower triangle.
  static size_t get_triangle_size(size_t size) { return size * (size + 1) / 2; }

  // `expected_count` estimates the number of vectors between two flushes.
  ScatterAccumulator(size_t size, size_t expected_count);

  // Returns storage for one more vector. It must be filled before the next call, and `sums` must stay valid
  // until flush().
  double* append_vector(double* sums) {
    if (pending_count_ == vectors_.row_count()) flush(sums);
    return vectors_[pending_count_++];
  }
  void flush(double* sums);

 private:
  static constexpr size_t kBatchSize = 96;
  // An odd number of cache lines, so that a column maps to different cache sets.
  static size_t get_stride(size_t size) { return (size + 7) / 8 * 8 | 8; }

  size_t size_;
  size_t pending_count_ = 0;
  Matrix vectors_;
  InterruptPoller poller_;
};

// Adds a packed lower triangle to both halves of a symmetric `size` x `size` matrix.
void add_triangle(const double* triangle, size_t size, double* matrix);

}  // namespace pgc
