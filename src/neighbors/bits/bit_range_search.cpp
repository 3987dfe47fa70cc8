#include "neighbors/bits/bit_range_search.h"

#include "neighbors/bits/bit_tiles.h"
#include "runtime/parallel.h"
#include "runtime/random.h"
#include "runtime/sort.h"

namespace pgc {

BitRangeSearch::BitRangeSearch(const BitVectors& vectors, double reduced_radius)
    : vectors_(vectors), reduced_radius_(reduced_radius) {
  for_each_index({0, vectors.size()}, 32, [&](size_t point) {
    substring_count_ =
        std::max<size_t>(substring_count_, vectors.get_max_difference_count(point, reduced_radius) + 1);
  });
  substring_length_ = std::min<size_t>(64, vectors.dims() / substring_count_);
  if (is_index_faster()) return;
  substring_count_ = 1;
  substring_length_ = 0;
}

// The costs are in comparisons of one word.
bool BitRangeSearch::is_index_faster() const {
  const auto point_count = static_cast<double>(vectors_.size());
  const auto word_count = static_cast<double>(BitVectors::get_word_count(vectors_.dims()));
  double remaining_cost = point_count * point_count / 2 * word_count -
                          static_cast<double>(substring_count_) * point_count * (256 + 16 * word_count);
  for (size_t substring = 0; substring < substring_count_ && remaining_cost > 0; ++substring) {
    const Buckets buckets = sort_into_buckets(substring);
    remaining_cost -= word_count * parallel_sum(vectors_.size(), 2, [&](size_t i) {
                        return static_cast<double>(buckets.ends[i] - i - 1);
                      });
  }
  return remaining_cost > 0;
}

uint64_t BitRangeSearch::extract_substring(size_t point, size_t substring) const {
  if (substring_length_ == 0) return 0;
  const size_t first_bit = substring * vectors_.dims() / substring_count_;
  const uint64_t* words = &vectors_.get_words(point)[first_bit / 64];
  const size_t shift = first_bit % 64;
  const uint64_t bits = words[0] >> shift | (shift + substring_length_ > 64 ? words[1] << (64 - shift) : 0);
  return bits << (64 - substring_length_);
}

bool BitRangeSearch::is_first_equal_substring(size_t a, size_t b, size_t substring) const {
  for (size_t s = 0; s <= substring; ++s) {
    if (extract_substring(a, s) == extract_substring(b, s)) return s == substring;
  }
  return false;
}

BitRangeSearch::Buckets BitRangeSearch::sort_into_buckets(size_t substring) const {
  const size_t point_count = vectors_.size();
  Buffer<uint64_t> keys(point_count);
  parallel_for(point_count, 32, [&](size_t point) {
    keys[point] = pack_sort_key(mix64(extract_substring(point, substring)) >> 32, point);
  });
  if (substring_length_ > 0) sort_keys(keys);
  Buckets buckets{Buffer<uint32_t>(point_count), Buffer<uint32_t>(point_count)};
  for_each_index({0, point_count}, 4, [&](size_t reversed_index) {
    const size_t i = point_count - 1 - reversed_index;
    const bool is_last = reversed_index == 0 || get_sort_value(keys[i]) != get_sort_value(keys[i + 1]);
    buckets.points[i] = get_sort_index(keys[i]);
    buckets.ends[i] = is_last ? i + 1 : buckets.ends[i + 1];
  });
  return buckets;
}

void BitRangeSearch::scan_buckets(size_t substring, const PairVisitor& visit) const {
  constexpr size_t kBatchSize = 256;
  const Buckets buckets = sort_into_buckets(substring);
  const BitTiles tiles(vectors_, buckets.points);
  run_parallel_tasks((vectors_.size() + kBatchSize - 1) / kBatchSize, [&](size_t batch) {
    check_for_interrupts();
    const IndexRange queries{batch * kBatchSize, std::min(vectors_.size(), (batch + 1) * kBatchSize)};
    BitTiles::MatchBuffer buffer;
    std::array<Neighbor, BitTiles::kMaxScanSize> neighbors;
    InterruptPoller poller;
    for (size_t first = queries.begin; first < buckets.ends[queries.end - 1];
         first += BitTiles::kMaxScanSize) {
      for (size_t q = queries.begin; q < queries.end; ++q) {
        const IndexRange range{std::max(first, q + 1),
                               std::min<size_t>(first + BitTiles::kMaxScanSize, buckets.ends[q])};
        if (range.begin >= range.end) continue;
        const uint32_t point = buckets.points[q];
        const std::span<const uint64_t> words = vectors_.get_words(point);
        const auto matches = tiles.find_matches(
            words, range, vectors_.get_max_difference_count(point, reduced_radius_), buffer);
        size_t neighbor_count = 0;
        for (const auto [index, difference_count] : matches) {
          const uint32_t other = buckets.points[index];
          const double reduced_distance = vectors_.to_reduced_distance(point, other, difference_count);
          if (reduced_distance <= reduced_radius_ && is_first_equal_substring(point, other, substring))
            neighbors[neighbor_count++] = {other, reduced_distance};
        }
        if (neighbor_count > 0) visit(point, {neighbors.data(), neighbor_count});
        poller.add_cost(range.size() * words.size() + matches.size() * (64 + 16 * substring));
      }
    }
  });
}

void BitRangeSearch::for_each_pair(const PairVisitor& visit) const {
  for (size_t substring = 0; substring < substring_count_; ++substring) scan_buckets(substring, visit);
}

}  // namespace pgc
