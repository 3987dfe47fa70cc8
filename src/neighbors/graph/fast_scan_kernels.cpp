#include "neighbors/graph/fast_scan_kernels.h"

#include <cmath>

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/graph/fast_scan_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "neighbors/word_products-inl.h"
#include "runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {

using namespace ivf;

// No operation is fused, so that every instruction set selects the same pairs.
constexpr hn::CappedTag<float, kPanelSize> kFloatTag;
constexpr hn::RebindToSigned<decltype(kFloatTag)> kIntegerTag;
constexpr size_t kFloatLanes = hn::MaxLanes(kFloatTag);
constexpr size_t kTileRows = 4;
constexpr bool kIsLittleEndian = std::endian::native == std::endian::little;

HWY_INLINE auto broadcast_float(float value) { return hn::Set(kFloatTag, value); }
HWY_INLINE auto broadcast_integer(int32_t value) { return hn::Set(kIntegerTag, value); }

// The score of a pair estimates the inner product of the query and the point's direction, both from the
// centroid. Scores are summed modulo 256, and shifted so that the largest possible one is 127: an overflow
// can then only accept a pair. On entry active.max_projections has the squared distances to the centroid.
void compute_score_shifts(const QueryBatchView& batch, const ActiveQueries& active) {
  // In standard deviations of a score. A wider margin costs more distances than its recall saves estimates.
  constexpr float kMargin = 1.5F;
  // Keeps the results finite and within the range of an integer.
  constexpr float kMaxScore = 0x1p20F;
  const auto rounding_variance = broadcast_float(static_cast<float>(batch.table_count + 1) / 12);
  for (size_t first = 0; first < active.count; first += kFloatLanes) {
    const auto squared_distance = hn::LoadU(kFloatTag, active.max_projections + first);
    const auto distance = hn::Sqrt(squared_distance);
    const auto variance =
        hn::Min(squared_distance * broadcast_float(batch.variance_factor), broadcast_float(kMaxScore));
    const auto margin = hn::Sqrt(variance + rounding_variance) * broadcast_float(kMargin);
    const auto max_score =
        hn::Min(distance * broadcast_float(batch.score_factor), broadcast_float(kMaxScore));
    const auto shift = hn::Round(broadcast_float(127) - max_score - margin);
    const auto shift_bits =
        hn::ShiftLeft<16>(hn::And(hn::ConvertTo(kIntegerTag, shift), broadcast_integer(255)));
    hn::StoreU(hn::Or(hn::LoadU(kIntegerTag, active.selections + first), shift_bits), kIntegerTag,
               active.selections + first);
    hn::StoreU(distance * broadcast_float(batch.max_cosine), kFloatTag, active.max_projections + first);
    hn::StoreU(shift - margin, kFloatTag, active.score_offsets + first);
  }
}

void filter_cell_queries(const QueryBatchView& batch_view, std::span<const DistanceCode> codes,
                         RadiusRange radii, ActiveQueries& result) {
  // Copies cannot alias the output.
  const QueryBatchView batch = batch_view;
  ActiveQueries active = result;
  active.count = 0;
  float max_squared_distance = 0;
  for (size_t word = 0; word < codes.size(); word += kWordSize) {
    uint64_t bits = 0;
    for (size_t first = word; first < std::min(word + kWordSize, codes.size()); first += kFloatLanes) {
      // A padding code is a NaN, which fails the comparison.
      const auto squared_distance = hn::BitCast(kFloatTag, hn::LoadU(kIntegerTag, &codes[first]));
      const auto projection = hn::Sqrt(squared_distance) * broadcast_float(batch.max_cosine);
      const auto radius =
          hn::Min(hn::Max(projection, broadcast_float(radii.min)), broadcast_float(radii.max));
      const auto is_active = hn::Le(squared_distance + radius * (radius - projection - projection),
                                    hn::LoadU(kFloatTag, batch.squared_radii + first));
      bits |= uint64_t{get_mask_bits(kFloatTag, is_active)} << (first - word);
    }
    for (; bits != 0; bits &= bits - 1, ++active.count) {
      const size_t query = word + std::countr_zero(bits);
      const auto squared_distance = std::bit_cast<float>(codes[query]);
      active.selections[active.count] = static_cast<int32_t>(query);
      active.excesses[active.count] = squared_distance - batch.squared_radii[query];
      active.max_projections[active.count] = squared_distance;
      max_squared_distance = std::max(max_squared_distance, squared_distance);
    }
  }
  result.count = active.count;
  result.max_projection = std::sqrt(max_squared_distance) * batch.max_cosine;
  if (active.count == 0) return;
  std::fill_n(active.selections + active.count, kFloatLanes, 0);
  std::fill_n(active.excesses + active.count, kFloatLanes, INFINITY);
  std::fill_n(active.max_projections + active.count, kFloatLanes, 0);
  compute_score_shifts(batch, active);
}

// By the law of cosines, the projection of a query on the direction of a point at `radius` that is just in
// range.
HWY_INLINE auto compute_projection(hn::Vec<decltype(kFloatTag)> excess, float radius) {
  return excess * broadcast_float(0.5F / radius) + broadcast_float(radius / 2);
}

// Stores the selections of the queries that scan a shell, with the minimum shifted score in the high 8 bits.
size_t select_shell_queries(const QueryBatchView& batch, const ActiveQueries active, ShellRadii radii,
                            int32_t* selections) {
  const auto score_factor = broadcast_float(batch.score_factor);
  int32_t candidates[kWordSize];
  size_t count = 0;
  for (size_t word = 0; word < active.count; word += kWordSize) {
    uint64_t bits = 0;
    for (size_t first = word; first < std::min(word + kWordSize, active.count); first += kFloatLanes) {
      const auto excess = hn::LoadU(kFloatTag, active.excesses + first);
      const auto is_selected = hn::Le(compute_projection(excess, radii.median),
                                      hn::LoadU(kFloatTag, active.max_projections + first));
      bits |= uint64_t{get_mask_bits(kFloatTag, is_selected)} << (first - word);
      const auto projection =
          hn::Min(compute_projection(excess, radii.range.min), compute_projection(excess, radii.range.max));
      const auto score = projection * score_factor + hn::LoadU(kFloatTag, active.score_offsets + first);
      const auto min_score = hn::ConvertTo(
          kIntegerTag, hn::Round(hn::Min(hn::Max(score, broadcast_float(-128)), broadcast_float(127))));
      hn::StoreU(hn::Or(hn::LoadU(kIntegerTag, active.selections + first), hn::ShiftLeft<24>(min_score)),
                 kIntegerTag, candidates + (first - word));
    }
    for (; bits != 0; bits &= bits - 1) selections[count++] = candidates[std::countr_zero(bits)];
  }
  return count;
}

// Byte 0 is the least significant. A broadcast from memory is cheaper than one from a register.
HWY_INLINE int8_t read_byte(const int32_t& value, size_t index) {
  return reinterpret_cast<const int8_t*>(&value)[kIsLittleEndian ? index : 3 - index];
}

// Sets a bit of masks[r] for each point that selections[r] rejects.
template <size_t kRows>
HWY_INLINE void score_tile(const QueryBatchView& batch, const int32_t* selections, const uint8_t* codes,
                           const int8_t* initial_scores, uint64_t* masks) {
  constexpr hn::CappedTag<int8_t, kShellSize> kTag;
  constexpr size_t kLanes = hn::MaxLanes(kTag);
  static_assert(kLanes >= kTableSize);
  constexpr size_t kVectors = std::min<size_t>(2, kShellSize / kLanes);
  // See ProductSums::Accumulator.
  using Bytes [[gnu::vector_size(kLanes)]] = uint8_t;
  using Vector = hn::Vec<decltype(kTag)>;
  const size_t table_count = batch.table_count;
  const int8_t* tables[kRows];
  for (size_t r = 0; r < kRows; ++r)
    tables[r] =
        reinterpret_cast<const int8_t*>(batch.tables) + (selections[r] & 0xFFFF) * table_count * kTableSize;
  for (size_t first = 0; first < kShellSize; first += kVectors * kLanes) {
    Bytes scores[kRows * kVectors];
#pragma GCC unroll 8
    for (size_t s = 0; s < kRows * kVectors; ++s) {
      const int8_t shift = read_byte(selections[s / kVectors], 2);
      scores[s] = __builtin_bit_cast(
          Bytes, hn::LoadU(kTag, initial_scores + first + s % kVectors * kLanes) + hn::Set(kTag, shift));
    }
    size_t t = 0;
#pragma GCC unroll 2
    do {
#pragma GCC unroll 8
      for (size_t s = 0; s < kRows * kVectors; ++s) {
        const auto* indices = reinterpret_cast<const int8_t*>(codes) + t * kShellSize + first;
        scores[s] += __builtin_bit_cast(
            Bytes, hn::TableLookupBytes(hn::LoadDup128(kTag, tables[s / kVectors] + t * kTableSize),
                                        hn::LoadU(kTag, indices + s % kVectors * kLanes)));
      }
    } while (++t < table_count);
#pragma GCC unroll 8
    for (size_t s = 0; s < kRows * kVectors; ++s) {
      const int8_t min_score = read_byte(selections[s / kVectors], 3);
      hn::StoreMaskBits(
          kTag, hn::Lt(__builtin_bit_cast(Vector, scores[s]), hn::Set(kTag, min_score)),
          reinterpret_cast<uint8_t*>(masks + s / kVectors) + (first + s % kVectors * kLanes) / 8);
    }
  }
}

ShellScanResult filter_shell_pairs(const QueryBatchView& batch_view, const ActiveQueries& active,
                                   const Shell& shell, int32_t* selections, uint64_t* masks,
                                   ShellPair* pairs) {
  // A copy cannot alias the output.
  const QueryBatchView batch = batch_view;
  const size_t query_count = select_shell_queries(batch, active, shell.radii, selections);
  if (query_count == 0) return {0, 0};
  int8_t initial_scores[kShellSize];
  for (size_t i = 0; i < kShellSize; ++i)
    initial_scores[i] = static_cast<int8_t>(round_to_byte(-batch.table_scale * shell.offsets[i]));
  size_t q = 0;
  // The next shell loads during this one, a few cache lines at a time.
  const uint8_t* next_codes = shell.codes + batch.table_count * kShellSize;
  for (size_t table = 0; q + kTileRows <= query_count; q += kTileRows) {
    for (const size_t end = std::min(table + 8, batch.table_count); table < end; ++table)
      __builtin_prefetch(next_codes + table * kShellSize);
    score_tile<kTileRows>(batch, selections + q, shell.codes, initial_scores, masks + q);
  }
  for (; q < query_count; ++q) score_tile<1>(batch, selections + q, shell.codes, initial_scores, masks + q);

  // Most masks have no pair, which a branch for each would mispredict.
  const uint64_t valid_lanes = UINT64_MAX >> (kShellSize - shell.point_count);
  const auto get_accepted_lanes = [&](size_t i) {
    return ~(kIsLittleEndian ? masks[i] : std::byteswap(masks[i])) & valid_lanes;
  };
  size_t pair_count = 0;
  for (size_t word = 0; word < query_count; word += kWordSize) {
    uint64_t bits = 0;
    for (size_t i = std::min(word + kWordSize, query_count); i-- > word;)
      bits = 2 * bits + (get_accepted_lanes(i) != 0 ? 1 : 0);
    for (; bits != 0; bits &= bits - 1) {
      const size_t i = word + std::countr_zero(bits);
      uint64_t lanes = get_accepted_lanes(i);
      do {
        pairs[pair_count++] = {static_cast<uint16_t>(selections[i]),
                               static_cast<uint16_t>(std::countr_zero(lanes))};
      } while ((lanes &= lanes - 1) != 0);
    }
  }
  return {query_count, pair_count};
}

void multiply_pairs(const QuantizedVectors& vectors, size_t first_query, size_t first_point,
                    std::span<const ShellPair> pairs, DistanceCode* codes) {
  constexpr hn::CappedTag<int32_t, 8> kTag;
  constexpr hn::Repartition<int16_t, decltype(kTag)> kPairTag;
  const size_t dims = QuantizedVectors::get_padded_dims(vectors.dims());
  const int16_t* values = vectors.get_values(0);
  for (const ShellPair pair : pairs) {
    const size_t a = first_query + pair.query;
    const size_t b = first_point + pair.lane;
    ProductSums<hn::CappedTag<int32_t, 8>, 1> sums;
    size_t j = 0;
    do {
      sums.add_products(0, hn::BitCast(kTag, hn::LoadU(kPairTag, values + a * dims + j)),
                        hn::BitCast(kTag, hn::LoadU(kPairTag, values + b * dims + j)));
    } while ((j += hn::MaxLanes(kPairTag)) < dims);
    const auto product = static_cast<float>(hn::GetLane(hn::SumOfLanes(kTag, sums.get_sums(0))));
    *codes++ =
        std::max(0, std::bit_cast<DistanceCode>(vectors.get_squared_norm(a) + vectors.get_squared_norm(b) -
                                                2 * vectors.get_scale(a) * vectors.get_scale(b) * product));
  }
}

}  // namespace
}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {

HWY_EXPORT(filter_cell_queries);
HWY_EXPORT(filter_shell_pairs);
HWY_EXPORT(multiply_pairs);

void ivf::select_active_queries(const QueryBatchView& batch, std::span<const DistanceCode> codes,
                                RadiusRange radii, ActiveQueries& active) {
  HWY_DYNAMIC_DISPATCH(filter_cell_queries)(batch, codes, radii, active);
}

ivf::ShellScanResult ivf::scan_shell(const QueryBatchView& batch, const ActiveQueries& active,
                                     const Shell& shell, int32_t* selections, uint64_t* masks,
                                     ShellPair* pairs) {
  return HWY_DYNAMIC_DISPATCH(filter_shell_pairs)(batch, active, shell, selections, masks, pairs);
}

void ivf::compute_pair_codes(const QuantizedVectors& vectors, size_t first_query, size_t first_point,
                             std::span<const ShellPair> pairs, DistanceCode* codes) {
  HWY_DYNAMIC_DISPATCH(multiply_pairs)(vectors, first_query, first_point, pairs, codes);
}

}  // namespace pgc
#endif
