// Bit vectors in a layout in which SIMD compares one query with several of them.
#pragma once

#include "neighbors/bits/bit_vectors.h"

namespace pgc {

class BitTiles {
 public:
  // A tile holds the first word of this many vectors, then their second word, and so on.
  static constexpr size_t kTileSize = 8;
  // The words of this many vectors stay in the cache while a batch of queries scans them.
  static constexpr size_t kMaxScanSize = 512;

  struct Match {
    // An index into the order of the constructor.
    uint32_t index;
    uint32_t difference_count;
  };
  using MatchBuffer = std::array<Match, kMaxScanSize>;

  // Copies the vectors in `order`.
  BitTiles(const BitVectors& vectors, std::span<const uint32_t> order);

  // The vectors in `range`, of at most kMaxScanSize, that differ from `query` in at most
  // `max_difference_count` bits, in ascending order. The result points into `buffer`.
  std::span<const Match> find_matches(std::span<const uint64_t> query, IndexRange range,
                                      uint32_t max_difference_count, MatchBuffer& buffer) const;

 private:
  Buffer<uint64_t> words_;
};

}  // namespace pgc
