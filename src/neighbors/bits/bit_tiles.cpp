#include "neighbors/bits/bit_tiles.h"

#include "runtime/parallel.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/bits/bit_tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

size_t scan_bit_tiles(std::span<const uint64_t> query, const uint64_t* HWY_RESTRICT tiles, IndexRange range,
                      uint32_t max_difference_count, BitTiles::Match* HWY_RESTRICT matches) {
  constexpr size_t kTileSize = BitTiles::kTileSize;
  constexpr hn::CappedTag<uint64_t, kTileSize> kTag;
  constexpr hn::RebindToSigned<decltype(kTag)> kSignedTag;
  constexpr size_t kLanes = hn::MaxLanes(kTag);
  const auto limit = hn::Set(kSignedTag, max_difference_count);
  size_t match_count = 0;
  for (size_t first = range.begin / kLanes * kLanes; first < range.end; first += kLanes) {
    const uint64_t* words = tiles + first / kTileSize * kTileSize * query.size() + first % kTileSize;
    auto counts = hn::Zero(kTag);
    for (size_t w = 0; w < query.size(); ++w) {
      const auto differences = hn::Xor(hn::Set(kTag, query[w]), hn::LoadU(kTag, words + w * kTileSize));
      counts = hn::Add(counts, hn::PopulationCount(differences));
    }
    if (HWY_LIKELY(hn::AllTrue(kSignedTag, hn::Gt(hn::BitCast(kSignedTag, counts), limit)))) continue;
    HWY_ALIGN uint64_t lanes[kLanes];
    hn::Store(counts, kTag, lanes);
    for (size_t i = std::max(first, range.begin); i < std::min(first + kLanes, range.end); ++i) {
      matches[match_count] = {static_cast<uint32_t>(i), static_cast<uint32_t>(lanes[i - first])};
      match_count += lanes[i - first] <= max_difference_count ? 1 : 0;
    }
  }
  return match_count;
}

}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(scan_bit_tiles);

BitTiles::BitTiles(const BitVectors& vectors, std::span<const uint32_t> order) {
  const size_t word_count = BitVectors::get_word_count(vectors.dims());
  words_.assign((order.size() + kTileSize - 1) / kTileSize * kTileSize * word_count, 0);
  parallel_for(order.size(), 32 + 4 * word_count, [&](size_t i) {
    uint64_t* words = &words_[i / kTileSize * kTileSize * word_count + i % kTileSize];
    for (size_t w = 0; w < word_count; ++w) words[w * kTileSize] = vectors.get_words(order[i])[w];
  });
}

std::span<const BitTiles::Match> BitTiles::find_matches(std::span<const uint64_t> query, IndexRange range,
                                                        uint32_t max_difference_count,
                                                        MatchBuffer& buffer) const {
  return {buffer.data(), HWY_DYNAMIC_DISPATCH(scan_bit_tiles)(query, words_.data(), range,
                                                              max_difference_count, buffer.data())};
}

}  // namespace pgc
#endif
