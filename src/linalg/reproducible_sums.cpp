#include "linalg/reproducible_sums.h"

#include <cmath>

#include "runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "linalg/reproducible_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgc::HWY_NAMESPACE {
namespace {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int kBinBits = 28;
constexpr double kBinRatio = 1 << kBinBits;
// A scaled term below this would round to 0 in the next higher bin.
constexpr double kScaledTermLimit = kBinRatio / 2;

// Adds the columns of `terms` starting at `column`. Returns the index of the first column with a term too
// large for the bins of its sum, which is not added; `column_count` if there is none.
size_t add_columns_in_range(ReproducibleSums::State& state, size_t first_index, std::span<const double> terms,
                            size_t column_count, size_t column) {
  const auto add_vectors = [&](auto tag) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(tag)> integer_tag;
    // Adding this leaves the nearest integer in the low bits.
    const auto rounder = hn::Set(tag, 0x1.8p52);
    for (; column + hn::Lanes(tag) <= column_count; column += hn::Lanes(tag)) {
      const size_t index = first_index + column;
      const auto scale = hn::LoadU(tag, &state.scales[index]);
      auto is_in_range = hn::Eq(scale, scale);
      decltype(hn::Zero(integer_tag)) bins[ReproducibleSums::kBinCount];
      for (size_t b = 0; b < std::size(bins); ++b) bins[b] = hn::LoadU(integer_tag, &state.bins[b][index]);
      for (size_t i = column; i < terms.size(); i += column_count) {
        auto remainder = hn::Mul(hn::LoadU(tag, &terms[i]), scale);
        is_in_range = hn::And(is_in_range, hn::Lt(hn::Abs(remainder), hn::Set(tag, kScaledTermLimit)));
        for (auto& bin : bins) {
          const auto shifted = hn::Add(remainder, rounder);
          bin = hn::Add(bin, hn::Sub(hn::BitCast(integer_tag, shifted), hn::BitCast(integer_tag, rounder)));
          remainder = hn::Mul(hn::Sub(remainder, hn::Sub(shifted, rounder)), hn::Set(tag, kBinRatio));
        }
      }
      if (!hn::AllTrue(tag, is_in_range)) return;
      for (size_t b = 0; b < std::size(bins); ++b) hn::StoreU(bins[b], integer_tag, &state.bins[b][index]);
    }
  };
  add_vectors(hn::CappedTag<double, 8>());
  add_vectors(hn::CappedTag<double, 4>());
  add_vectors(hn::CappedTag<double, 2>());
  add_vectors(hn::CappedTag<double, 1>());
  return column;
}

}  // namespace
}  // namespace pgc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgc {
namespace {

using HWY_NAMESPACE::kBinBits;
using HWY_NAMESPACE::kBinRatio;
using HWY_NAMESPACE::kScaledTermLimit;

// The exponents of scales are multiples of kBinBits. kMinScale accommodates any finite term.
constexpr double kMaxScale = 0x1p980;
constexpr double kMinScale = 0x1p-1008;

}  // namespace

HWY_EXPORT(add_columns_in_range);

bool ReproducibleSums::State::is_valid() const {
  bool is_valid = std::ranges::all_of(bins, [&](const auto& bin) { return bin.size() == scales.size(); });
  for_each_index({0, scales.size()}, 32, [&](size_t i) {
    const double scale = scales[i];
    is_valid &= scale == 0 || (scale >= kMinScale && scale <= kMaxScale &&
                               scale == std::ldexp(1.0, std::ilogb(scale) / kBinBits * kBinBits));
  });
  return is_valid;
}

ReproducibleSums::ReproducibleSums(size_t sum_count) {
  state_.scales.assign(sum_count, kMaxScale);
  for (Buffer<uint64_t>& bin : state_.bins) bin.assign(sum_count, 0);
}

void ReproducibleSums::lower_scale(size_t index, double scale) {
  for (size_t shift = 0; shift < kBinCount && state_.scales[index] > scale; ++shift) {
    uint64_t carried = 0;
    for (Buffer<uint64_t>& bin : state_.bins) std::swap(carried, bin[index]);
    state_.scales[index] /= kBinRatio;
  }
  state_.scales[index] = std::min(state_.scales[index], scale);
}

void ReproducibleSums::add_rows(size_t first_index, std::span<const double> terms, size_t column_count) {
  for (size_t column = 0;;) {
    column = HWY_DYNAMIC_DISPATCH(add_columns_in_range)(state_, first_index, terms, column_count, column);
    if (column == column_count) [[likely]] {
      return;
    }
    double scale = state_.scales[first_index + column];
    for (size_t i = column; i < terms.size(); i += column_count) {
      if (!std::isfinite(terms[i])) scale = 0;
      while (std::abs(terms[i] * scale) >= kScaledTermLimit) scale /= kBinRatio;
    }
    lower_scale(first_index + column, scale);
    if (scale == 0) ++column;
  }
}

void ReproducibleSums::merge(const ReproducibleSums& other) {
  for_each_index({0, size()}, 32, [&](size_t index) {
    double other_scale = other.state_.scales[index];
    lower_scale(index, other_scale);
    size_t other_bin = 0;
    for (Buffer<uint64_t>& bin : state_.bins) {
      if (other_scale > state_.scales[index]) {
        other_scale /= kBinRatio;
      } else {
        bin[index] += other.state_.bins[other_bin++][index];
      }
    }
  });
}

double ReproducibleSums::get_total(size_t index) const {
  if (state_.scales[index] == 0) return std::nan("");
  __int128_t total = 0;
  for (const Buffer<uint64_t>& bin : state_.bins)
    total = (total << kBinBits) + static_cast<int64_t>(bin[index]);
  return static_cast<double>(total) / (kBinRatio * kBinRatio) / state_.scales[index];
}

Buffer<double> ReproducibleSums::get_totals() const {
  Buffer<double> totals(size());
  for_each_index({0, size()}, 64, [&](size_t index) { totals[index] = get_total(index); });
  return totals;
}

}  // namespace pgc
#endif
