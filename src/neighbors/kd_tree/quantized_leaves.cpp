#include "neighbors/kd_tree/quantized_leaves.h"

#include <cmath>

#include "runtime/parallel.h"
#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/kd_tree/quantized_leaves.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::kd::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR
// A single lane cannot hold a pair.
LaneMask filter_leaf(const QuantizedQueries&, LaneMask active_queries, const int32_t*, size_t, bool,
                     LaneMask) {
  return active_queries;
}
#else
namespace hn = hwy::HWY_NAMESPACE;

using WordTag = hn::CappedTag<int32_t, 16>;
using Words = hn::Vec<WordTag>;
constexpr WordTag kWordTag;
constexpr hn::Repartition<int16_t, WordTag> kPairTag;
constexpr hn::Rebind<float, WordTag> kFloatTag;
constexpr size_t kWordLanes = hn::MaxLanes(kWordTag);
// With two vectors of points, the accumulators of this many queries nearly fill the registers.
constexpr size_t kMaxQueries = kWordLanes == 16 ? 8 : 4;

HWY_INLINE hn::Mask<WordTag> load_mask(LaneMask lanes) {
  const uint8_t bytes[8] = {static_cast<uint8_t>(lanes), static_cast<uint8_t>(lanes >> 8)};
  return hn::LoadMaskBits(kWordTag, bytes);
}

// Filters the first kQueries of `active_queries` and clears their bits.
template <bool kHasInverseWeight, size_t kQueries>
HWY_INLINE LaneMask filter_query_group(const QuantizedQueries& queries, LaneMask& active_queries,
                                       const int32_t* leaf, size_t pair_count, LaneMask point_mask) {
  const int32_t* packed = queries.words;
  size_t lanes[kQueries];
  for (size_t& lane : lanes) {
    lane = std::countr_zero(active_queries);
    active_queries &= active_queries - 1;
  }
  LaneMask candidate_queries = 0;
  for (size_t first = 0; first < kLeafSize; first += 2 * kWordLanes) {
    Words sums[kQueries][2];
    Words odd_sums[kQueries][2];  // Some targets sum in two halves.
    for (size_t q = 0; q < kQueries; ++q)
      sums[q][0] = sums[q][1] = odd_sums[q][0] = odd_sums[q][1] = hn::Zero(kWordTag);
    size_t j = 1;
    do {
      const auto left = hn::BitCast(kPairTag, hn::Load(kWordTag, leaf + j * kLeafSize + first));
      const auto right = hn::BitCast(kPairTag, hn::Load(kWordTag, leaf + j * kLeafSize + first + kWordLanes));
#pragma GCC unroll 8
      for (size_t q = 0; q < kQueries; ++q) {
        const auto x = hn::BitCast(kPairTag, hn::Set(kWordTag, packed[j * kLeafSize + lanes[q]]));
        sums[q][0] = hn::ReorderWidenMulAccumulate(kWordTag, x, left, sums[q][0], odd_sums[q][0]);
        sums[q][1] = hn::ReorderWidenMulAccumulate(kWordTag, x, right, sums[q][1], odd_sums[q][1]);
      }
    } while (++j <= pair_count);
#pragma GCC unroll 8
    for (size_t q = 0; q < kQueries; ++q) {
      const size_t lane = lanes[q];
      const auto find_candidates = [&](size_t v) HWY_ATTR {
        const int32_t* norms = leaf + first + v * kWordLanes;
        const Words product = hn::RearrangeToOddPlusEven(sums[q][v], odd_sums[q][v]);
        const Words partial_distances = hn::Sub(hn::Load(kWordTag, norms), hn::Add(product, product));
        const auto is_selected = load_mask(point_mask >> (first + v * kWordLanes));
        if constexpr (kHasInverseWeight) {
          const auto squared_distances =
              hn::ConvertTo(kFloatTag, hn::Add(partial_distances, hn::Set(kWordTag, packed[lane])));
          const auto inverse_weight =
              hn::BitCast(kFloatTag, hn::Load(kWordTag, norms + (pair_count + 1) * kLeafSize));
          const auto max_squared_distances =
              hn::MulAdd(inverse_weight, hn::Set(kFloatTag, queries.slopes[lane]),
                         hn::Set(kFloatTag, queries.intercepts[lane]));
          // Weights outside the float range make the bound NaN, which rejects no point.
          return hn::AndNot(hn::RebindMask(kWordTag, hn::Gt(squared_distances, max_squared_distances)),
                            is_selected);
        } else {
          return hn::And(
              hn::Lt(partial_distances, hn::Set(kWordTag, queries.thresholds[lane] - packed[lane])),
              is_selected);
        }
      };
      candidate_queries |= LaneMask{!hn::AllFalse(kWordTag, hn::Or(find_candidates(0), find_candidates(1)))}
                           << lane;
    }
  }
  return candidate_queries;
}

template <bool kHasInverseWeight>
LaneMask filter_all_queries(const QuantizedQueries& queries, LaneMask active_queries, const int32_t* leaf,
                            size_t pair_count, LaneMask point_mask) {
  LaneMask candidate_queries = 0;
  while (hwy::PopCount(active_queries) >= kMaxQueries)
    candidate_queries |= filter_query_group<kHasInverseWeight, kMaxQueries>(queries, active_queries, leaf,
                                                                            pair_count, point_mask);
  if (hwy::PopCount(active_queries) >= 4)
    candidate_queries |=
        filter_query_group<kHasInverseWeight, 4>(queries, active_queries, leaf, pair_count, point_mask);
  if (hwy::PopCount(active_queries) >= 2)
    candidate_queries |=
        filter_query_group<kHasInverseWeight, 2>(queries, active_queries, leaf, pair_count, point_mask);
  return active_queries == 0 ? candidate_queries
                             : candidate_queries | filter_query_group<kHasInverseWeight, 1>(
                                                       queries, active_queries, leaf, pair_count, point_mask);
}

LaneMask filter_leaf(const QuantizedQueries& queries, LaneMask active_queries, const int32_t* leaf,
                     size_t pair_count, bool has_inverse_weight, LaneMask point_mask) {
  return has_inverse_weight
             ? filter_all_queries<true>(queries, active_queries, leaf, pair_count, point_mask)
             : filter_all_queries<false>(queries, active_queries, leaf, pair_count, point_mask);
}
#endif

}  // namespace pgc::kd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc::kd {

HWY_EXPORT(filter_leaf);

namespace {

constexpr size_t kSampleCount = 63;

bool is_quantization_faster(size_t point_count, size_t dims) { return dims >= 12 && point_count > kLeafSize; }

const double* get_leaf_point(const QuantizedLeaves::LeafView& leaves, size_t tree_index) {
  return leaves.values + tree_index / kLeafSize * leaves.stride + tree_index % kLeafSize;
}

double get_sample_coordinate(const QuantizedLeaves::LeafView& leaves, size_t i, size_t dim) {
  return get_leaf_point(leaves, (2 * i + 1) * leaves.point_count / (2 * kSampleCount))[dim * kLeafSize];
}

double compute_median(std::array<double, kSampleCount>& values) {
  std::ranges::nth_element(values, values.begin() + kSampleCount / 2);
  return values[kSampleCount / 2];
}

Buffer<double> estimate_median_point(const QuantizedLeaves::LeafView& leaves) {
  Buffer<double> origin(leaves.dims);
  for_each_index({0, origin.size()}, 32 * kSampleCount, [&](size_t j) {
    std::array<double, kSampleCount> values{};
    for (size_t i = 0; i < kSampleCount; ++i) values[i] = get_sample_coordinate(leaves, i, j);
    origin[j] = compute_median(values);
  });
  return origin;
}

// A robust bound on the coordinate offsets from `origin`, so that outliers do not enlarge the quantization
// step.
double estimate_quantization_range(const QuantizedLeaves::LeafView& leaves, const Buffer<double>& origin) {
  std::array<double, kSampleCount> offsets{};
  for_each_index({0, origin.size()}, 16 * kSampleCount, [&](size_t j) {
    for (size_t i = 0; i < kSampleCount; ++i)
      offsets[i] = std::max(offsets[i], std::abs(get_sample_coordinate(leaves, i, j) - origin[j]));
  });
  const double max_offset = std::ranges::max(offsets);
  const double median = compute_median(offsets);
  return median > 0 ? std::min(1.25 * max_offset, 8 * median) : max_offset;
}

}  // namespace

size_t QuantizedLeaves::estimate_bytes(size_t point_count, size_t dims) {
  return is_quantization_faster(point_count, dims) ? (point_count + kLeafSize) * (dims + 5) * sizeof(int16_t)
                                                   : 0;
}

QuantizedLeaves::QuantizedLeaves(const LeafView& leaves) : has_inverse_weight_(leaves.has_inverse_weight) {
  if (!is_quantization_faster(leaves.point_count, leaves.dims)) return;
  origin_ = estimate_median_point(leaves);
  const double offset = estimate_quantization_range(leaves, origin_);
  if (offset < 1e-120) return;
  // No squared distance exceeds 2^30.
  max_steps_ = std::floor(std::sqrt(0x1p28 / static_cast<double>(leaves.dims)));
  scale_factor_ = max_steps_ / offset;
  const size_t leaf_count = (leaves.point_count + kLeafSize - 1) / kLeafSize;
  words_.resize(leaf_count * get_words_per_leaf());
  parallel_for(leaf_count, 16 * get_words_per_leaf(), [&](size_t leaf) {
    for (size_t tree_index = leaf * kLeafSize; tree_index < (leaf + 1) * kLeafSize; ++tree_index)
      update_point(tree_index, get_leaf_point(leaves, tree_index));
  });
}

void QuantizedLeaves::update_point(size_t tree_index, const double* point) {
  int32_t* words = &words_[get_word_offset(tree_index)];
  quantize_point(point, kLeafSize, words);
  if (!has_inverse_weight_) return;
  const double inverse_weight = point[origin_.size() * kLeafSize];
  words[(get_pair_count() + 1) * kLeafSize] =
      std::bit_cast<int32_t>(inverse_weight > 0 ? static_cast<float>(inverse_weight) : -INFINITY);
}

void QuantizedLeaves::quantize_point(const double* point, size_t stride, int32_t* words) const {
  int32_t squared_norm = 0;
  const auto quantize_coordinate = [&](size_t j) {
    const double steps =
        std::clamp((point[j * stride] - origin_[j]) * scale_factor_, -max_steps_, max_steps_);
    const auto rounded = static_cast<int32_t>(std::lrint(steps));
    squared_norm += rounded * rounded;
    return rounded & 0xFFFF;
  };
  for (size_t j = 0; j < origin_.size(); j += 2)
    words[(j / 2 + 1) * kLeafSize] =
        quantize_coordinate(j) | (j + 1 < origin_.size() ? quantize_coordinate(j + 1) << 16 : 0);
  words[0] = squared_norm;
}

void QuantizedLeaves::load_leaf_queries(size_t leaf, QuantizedQueries& quantized) const {
  quantized.words = &words_[leaf * get_words_per_leaf()];
  quantized.radii.fill(std::nan(""));
}

int32_t* QuantizedLeaves::allocate_queries(QuantizedQueries& quantized) const {
  quantized.packed.resize(get_words_per_leaf());
  quantized.words = quantized.packed.data();
  quantized.radii.fill(std::nan(""));
  return quantized.packed.data();
}

void QuantizedLeaves::gather_queries(std::span<const uint32_t> tree_indices,
                                     QuantizedQueries& quantized) const {
  int32_t* packed = allocate_queries(quantized);
  for (size_t q = 0; q < tree_indices.size(); ++q) {
    const int32_t* point = &words_[get_word_offset(tree_indices[q])];
    for (size_t j = 0, end = get_words_per_leaf(); j < end; j += kLeafSize) packed[j + q] = point[j];
  }
}

void QuantizedLeaves::quantize_query(const double* point, QuantizedQueries& quantized) const {
  quantize_point(point, 1, allocate_queries(quantized));
}

void QuantizedLeaves::set_radius(QuantizedQueries& quantized, size_t query, double radius) const {
  quantized.radii[query] = radius;
  // The maximum number of steps that quantization adds to a distance, plus 1 for floating-point rounding.
  const double rounding_margin = std::sqrt(static_cast<double>(origin_.size())) + 1;
  const double steps = std::sqrt(std::max(0.0, radius)) * scale_factor_;
  if (!has_inverse_weight_) {
    quantized.thresholds[query] =
        static_cast<int32_t>(std::min((steps + rounding_margin) * (steps + rounding_margin), 0x1p30)) + 1;
    return;
  }
  // (steps * sqrt(query_inverse_weight + w) + rounding_margin)^2 is concave in the other point's inverse
  // weight w, so a tangent is an upper bound.
  const double query_inverse_weight =
      std::bit_cast<float>(quantized.words[(get_pair_count() + 1) * kLeafSize + query]);
  const double tangent_radius = std::max(rounding_margin, steps * std::sqrt(2 * query_inverse_weight));
  const double slope = steps * steps * (1 + rounding_margin / tangent_radius);
  quantized.slopes[query] = static_cast<float>(slope);
  quantized.intercepts[query] =
      static_cast<float>(slope * query_inverse_weight + rounding_margin * (tangent_radius + rounding_margin));
}

LaneMask QuantizedLeaves::filter_queries(QuantizedQueries& quantized,
                                         const std::array<double, kLeafSize>& radii, LaneMask active_queries,
                                         size_t leaf, LaneMask point_mask) const {
  for_each_lane(active_queries, [&](size_t q) {
    if (quantized.radii[q] != radii[q]) set_radius(quantized, q, radii[q]);
  });
  return HWY_DYNAMIC_DISPATCH(filter_leaf)(quantized, active_queries, &words_[leaf * get_words_per_leaf()],
                                           get_pair_count(), has_inverse_weight_, point_mask);
}

}  // namespace pgc::kd
#endif
