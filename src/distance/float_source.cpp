#include "distance/float_source.h"

#include <atomic>
#include <bit>
#include <cmath>

#include "runtime/parallel.h"

namespace pgc {
namespace {

bool has_matching_sizes(const FloatSource& source, const Matrix& coords) {
  return (source.factors.empty() || source.factors.size() == coords.column_count()) &&
         (source.normalizations.empty() || source.normalizations.size() == coords.row_count());
}

// Sets point `index` of `compact`. Returns false if no candidate decodes to `point`.
bool recover_point(std::span<const double> point, size_t index, CompactPoints& compact,
                   std::span<double> decoded) {
  // Rounding to a float removes the error of the inverse, except in a value that is much smaller than its
  // offset. Such a value is usually 0. Otherwise, its difference from the offset is off by a few ulps.
  constexpr std::array<int64_t, 8> kUlpCorrections{0, 0, 1, -1, 2, -2, 3, -3};
  constexpr double kRelativeZero = 0x1p-48;
  const auto [max_magnitude, inverse_norm] =
      compact.normalizations.empty() ? Normalization{} : compact.normalizations[index];
  const bool is_scaled = !compact.factors.empty();
  for (size_t attempt = 0; attempt < kUlpCorrections.size(); ++attempt) {
    for (size_t j = 0; j < point.size(); ++j) {
      if (attempt > 0 && decoded[j] == point[j]) continue;
      const double offset = is_scaled ? compact.offsets[j] : 0;
      const double difference =
          point[j] / inverse_norm * max_magnitude / (is_scaled ? compact.factors[j] : 1);
      const double value =
          std::bit_cast<double>(std::bit_cast<uint64_t>(difference) + kUlpCorrections[attempt]) + offset;
      const bool is_zero = attempt == 0 && std::abs(value) <= kRelativeZero * std::abs(offset);
      compact.values[index][j] = is_zero ? 0 : static_cast<float>(value);
    }
    compact.decode_point(index, decoded.data());
    if (std::ranges::equal(point, decoded)) return true;
  }
  return false;
}

}  // namespace

std::shared_ptr<const FloatSource> select_float_source(const Points& points, std::span<const bool> selected) {
  const std::shared_ptr<const FloatSource>& source = points.float_source;
  if (!source || !has_matching_sizes(*source, points.coords)) return nullptr;
  if (selected.empty() || source->normalizations.empty()) return source;
  FloatSource subset{source->offsets, source->factors, {}};
  for_each_index({0, selected.size()}, 8, [&](size_t i) {
    if (selected[i]) subset.normalizations.push_back(source->normalizations[i]);
  });
  return std::make_shared<const FloatSource>(std::move(subset));
}

std::optional<CompactPoints> recover_floats(const Matrix& coords, const FloatSource* source) {
  if (source == nullptr || coords.row_count() == 0 || !has_matching_sizes(*source, coords))
    return std::nullopt;
  CompactPoints compact{.values = {coords.row_count(), coords.column_count()},
                        .weights = {},
                        .offsets = source->offsets,
                        .factors = source->factors,
                        .normalizations = source->normalizations};
  std::atomic<bool> is_exact{true};
  parallel_for_blocks(coords.row_count(), 32 * coords.column_count(), [&](IndexRange block) {
    Buffer<double> decoded(coords.column_count());
    for (size_t i = block.begin; i < block.end && is_exact; ++i) {
      if (!recover_point(coords.get_row(i), i, compact, decoded)) is_exact = false;
    }
  });
  return is_exact ? std::optional(std::move(compact)) : std::nullopt;
}

}  // namespace pgc
