// Points whose coordinates are all 0 or 1, packed into words. Their Euclidean, Manhattan, Hamming and Jaccard
// distances follow from population counts, and equal those of MetricSpace exactly.
#pragma once

#include <optional>

#include "distance/input.h"

namespace pgc {

class BitVectors {
 public:
  // Whether try_pack() is likely to succeed. It reads only a few points.
  static bool can_pack(InputView points);
  // Empty for another metric, for few dimensions, or if a coordinate is neither 0 nor 1.
  static std::optional<BitVectors> try_pack(InputView points);
  static size_t get_word_count(size_t dims) { return (dims + 63) / 64; }

  size_t size() const { return words_.row_count(); }
  size_t dims() const { return dims_; }
  // Coordinate j is bit j % 64 of word j / 64.
  std::span<const uint64_t> get_words(size_t point) const { return words_.get_row(point); }

  uint32_t count_differences(size_t a, size_t b) const;
  // Between points `a` and `b`, which differ in `difference_count` bits.
  double to_reduced_distance(size_t a, size_t b, uint32_t difference_count) const {
    if (!is_jaccard_ || difference_count == 0) return difference_count;
    const uint32_t union_count = (one_counts_[a] + one_counts_[b] + difference_count) / 2;
    return static_cast<double>(difference_count) / union_count;
  }
  double get_max_reduced_distance() const { return is_jaccard_ ? 1 : static_cast<double>(dims_); }
  // No point within `reduced_radius` of `point` differs from it in more bits.
  uint32_t get_max_difference_count(size_t point, double reduced_radius) const;

 private:
  explicit BitVectors(InputView points);

  BasicMatrix<uint64_t> words_;
  Buffer<uint32_t> one_counts_;
  size_t dims_;
  bool is_jaccard_;
};

}  // namespace pgc
