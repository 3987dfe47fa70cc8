// Floating-point sums whose results do not depend on the order or the grouping of their terms.
//
// This is binned summation (Demmel and Nguyen, IEEE Trans. Computers 64, 2015). The exponent range is cut
// into fixed bins of 28 bits. A term is split into an integer for each bin, and each sum adds these exactly
// in the three highest bins that any of its terms reaches. So a term is rounded by at most 2^-56 of the
// largest term.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "runtime/buffer.h"

namespace pgc {

class ReproducibleSums {
 public:
  static constexpr size_t kBinCount = 3;
  // More terms in one sum could overflow a bin.
  static constexpr uint64_t kMaxTermCount = (uint64_t{1} << 36) - 1;

  // Each array has an element for each sum.
  struct State {
    // The power of two that converts a term to units of bin 0, the highest. 0 after a non-finite term.
    Buffer<double> scales;
    // Two's complement.
    std::array<Buffer<uint64_t>, kBinCount> bins;

    bool is_valid() const;
  };

  explicit ReproducibleSums(size_t sum_count = 0);
  // `state` must be valid.
  explicit ReproducibleSums(State state) : state_(std::move(state)) {}

  size_t size() const { return state_.scales.size(); }
  const State& get_state() const { return state_; }

  // `terms` is a row-major matrix with `column_count` columns. Adds column j to the sum at first_index + j.
  void add_rows(size_t first_index, std::span<const double> terms, size_t column_count);
  void add(size_t index, double term) { add_rows(index, {&term, 1}, 1); }
  // `other` must have the same size.
  void merge(const ReproducibleSums& other);

  // NaN if a term was not finite.
  double get_total(size_t index) const;
  Buffer<double> get_totals() const;

 private:
  // Moves the bins of a sum up until its scale is at most `scale`.
  void lower_scale(size_t index, double scale);

  State state_;
};

// Collects rows of terms for consecutive sums, because adding them in blocks is several times faster.
class TermBuffer {
 public:
  TermBuffer(ReproducibleSums& sums, size_t first_index, size_t column_count)
      : sums_(sums), first_index_(first_index), column_count_(column_count) {}

  // Returns `column_count` terms for the caller to set before the next call.
  double* append_row() {
    if (terms_.size() >= kBlockSize) flush();
    return terms_.append_uninitialized(column_count_);
  }
  // Must follow the last row.
  void flush() {
    if (!terms_.empty()) sums_.add_rows(first_index_, terms_, column_count_);
    terms_.clear();
  }

 private:
  // Fits the first-level cache.
  static constexpr size_t kBlockSize = 2048;

  ReproducibleSums& sums_;
  size_t first_index_;
  size_t column_count_;
  Buffer<double> terms_;
};

}  // namespace pgc
