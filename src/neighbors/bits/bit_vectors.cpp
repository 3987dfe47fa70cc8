#include "neighbors/bits/bit_vectors.h"

#include <atomic>
#include <bit>

#include "runtime/parallel.h"

namespace pgc {
namespace {

// Returns false if a coordinate is neither 0 nor 1.
bool pack_point(const double* point, size_t dims, uint64_t* words) {
  constexpr auto kOneBits = std::bit_cast<uint64_t>(1.0);
  // Integer operations, because they vectorize. -0 counts as another value.
  uint64_t other_bits = 0;
  for (size_t first = 0; first < dims; first += 64) {
    uint64_t word = 0;
    for (size_t j = 0; j < std::min<size_t>(64, dims - first); ++j) {
      const auto value_bits = std::bit_cast<uint64_t>(point[first + j]);
      const uint64_t bit = value_bits >> 52 & 1;
      other_bits |= value_bits ^ (-bit & kOneBits);
      word |= bit << j;
    }
    words[first / 64] = word;
  }
  return other_bits == 0;
}

}  // namespace

BitVectors::BitVectors(InputView points)
    : words_(points.size(), get_word_count(points.dims())),
      one_counts_(points.size()),
      dims_(points.dims()),
      is_jaccard_(points.space.get_norm() == Norm::jaccard) {}

bool BitVectors::can_pack(InputView points) {
  // In fewer dimensions a k-d tree prunes most points.
  constexpr size_t kMinDims = 32;
  constexpr size_t kSampleSize = 16;
  const Norm norm = points.space.get_kernel_norm();
  if (points.is_precomputed() || points.dims() < kMinDims || !points.space.categories.empty() ||
      (norm != Norm::euclidean && norm != Norm::manhattan && norm != Norm::jaccard))
    return false;
  PointReader reader(points);
  Buffer<uint64_t> words(get_word_count(points.dims()));
  for (size_t i = 0; i < std::min(points.size(), kSampleSize); ++i) {
    if (!pack_point(reader.read_point(i), points.dims(), words.data())) return false;
  }
  return true;
}

std::optional<BitVectors> BitVectors::try_pack(InputView points) {
  if (!can_pack(points)) return std::nullopt;
  BitVectors vectors(points);
  std::atomic<bool> is_binary = true;
  parallel_for_blocks(points.size(), 4 * points.dims(), [&](IndexRange block) {
    PointReader reader(points);
    for (size_t i = block.begin; i < block.end && is_binary; ++i) {
      if (!pack_point(reader.read_point(i), points.dims(), vectors.words_[i])) is_binary = false;
      vectors.one_counts_[i] = 0;
      for (const uint64_t word : vectors.get_words(i)) vectors.one_counts_[i] += std::popcount(word);
    }
  });
  return is_binary ? std::optional(std::move(vectors)) : std::nullopt;
}

uint32_t BitVectors::count_differences(size_t a, size_t b) const {
  uint32_t count = 0;
  for (size_t w = 0; w < words_.column_count(); ++w) count += std::popcount(words_[a][w] ^ words_[b][w]);
  return count;
}

uint32_t BitVectors::get_max_difference_count(size_t point, double reduced_radius) const {
  if (reduced_radius >= get_max_reduced_distance()) return dims_;
  if (!is_jaccard_) return static_cast<uint32_t>(reduced_radius);
  // With d differences, the union has at most one_counts_[point] + d bits. The margin covers rounding.
  const double bound = reduced_radius * one_counts_[point] / (1 - reduced_radius) * (1 + 1e-6);
  return static_cast<uint32_t>(std::min(bound, static_cast<double>(dims_)));
}

}  // namespace pgc
