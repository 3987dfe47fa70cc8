// Finds all pairs of bit vectors within a radius, exactly. Two vectors that differ in at most r bits are
// equal in one of any r + 1 disjoint substrings, so only those with an equal substring are compared:
// multi-index hashing (Norouzi, Punjani and Fleet, 2012). If that excludes too few pairs, all are compared.
#pragma once

#include <functional>

#include "neighbors/bits/bit_vectors.h"

namespace pgc {

class BitRangeSearch {
 public:
  struct Neighbor {
    uint32_t point;
    double reduced_distance;
  };
  using PairVisitor = std::function<void(uint32_t point, std::span<const Neighbor> neighbors)>;

  // `vectors` must outlive this object.
  BitRangeSearch(const BitVectors& vectors, double reduced_radius);

  // Passes each unordered pair once, in any order and on any thread.
  void for_each_pair(const PairVisitor& visit) const;

 private:
  // The points, sorted so that those with an equal substring are adjacent.
  struct Buckets {
    Buffer<uint32_t> points;
    // For each of `points`, the end of its bucket.
    Buffer<uint32_t> ends;
  };

  bool is_index_faster() const;
  uint64_t extract_substring(size_t point, size_t substring) const;
  bool is_first_equal_substring(size_t a, size_t b, size_t substring) const;
  Buckets sort_into_buckets(size_t substring) const;
  void scan_buckets(size_t substring, const PairVisitor& visit) const;

  const BitVectors& vectors_;
  double reduced_radius_;
  // For all pairs, there is one substring of length 0.
  size_t substring_count_ = 1;
  size_t substring_length_ = 0;
};

}  // namespace pgc
