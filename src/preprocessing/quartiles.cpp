#include "preprocessing/quartiles.h"

#include <cmath>
#include <limits>

#include "preprocessing/empirical_distribution.h"

namespace pgc::report {
namespace {

constexpr Quartiles kQuartileFractions{0.25, 0.5, 0.75};
constexpr size_t kMaxFullSortSize = 1024;
constexpr size_t kBinCount = 4096;

Quartiles compute_quartiles_by_sorting(std::span<const double> values, std::span<const double> weights) {
  Points points(Matrix(values.size(), 1), Buffer<double>(weights));
  for_each_index({0, values.size()}, 1, [&](size_t i) { points.coords[i][0] = values[i]; });
  const EmpiricalDistribution distribution(points, 0);
  return {distribution.compute_quantile(kQuartileFractions[0]),
          distribution.compute_quantile(kQuartileFractions[1]),
          distribution.compute_quantile(kQuartileFractions[2])};
}

// Equal-width bins over the central values, plus one bin per tail. The bin index is monotonic in the value.
class UniformBins {
 public:
  explicit UniformBins(std::span<const double> values) {
    std::array<double, 256> sample{};
    for (size_t i = 0; i < sample.size(); ++i) sample[i] = values[i * (values.size() / sample.size())];
    std::ranges::sort(sample);
    origin_ = sample[sample.size() / 8] / 2;
    const double length = sample[sample.size() * 7 / 8] / 2 - origin_;
    scale_factor_ = std::min(1e300, (kBinCount - 3) / length);
  }

  uint16_t get_bin(double value) const {
    const double position = (value / 2 - origin_) * scale_factor_ + 1;
    return static_cast<uint16_t>(std::min<double>(std::max(position, 0.0), kBinCount - 1));
  }

 private:
  double origin_;
  double scale_factor_;
};

}  // namespace

Quartiles compute_quartiles(std::span<const double> values, std::span<const double> weights) {
  if (values.size() <= kMaxFullSortSize) return compute_quartiles_by_sorting(values, weights);
  const UniformBins bins(values);
  Buffer<uint16_t> bin_indices(values.size());
  Buffer<double> bin_weights(kBinCount, 0);
  double row_weight = 1;
  for_each_block({0, values.size()}, 4, [&](IndexRange block) {
    for (size_t i = block.begin; i < block.end; ++i) bin_indices[i] = bins.get_bin(values[i]);
    double min_weight = row_weight;
    for (size_t i = block.begin; i < block.end; ++i) {
      bin_weights[bin_indices[i]] += weights[i];
      min_weight = std::min(min_weight, weights[i]);
    }
    row_weight = min_weight;
  });
  double total = 0;
  for (const double weight : bin_weights) total += weight;

  // Only bins that contain the rows adjacent to a quartile are sorted. Every other bin is replaced by an
  // arbitrary one of its values, with the bin's total weight.
  Buffer<bool> is_kept(kBinCount, false);
  double preceding_weight = 0;
  for (size_t bin = 0; bin < kBinCount; preceding_weight += bin_weights[bin++]) {
    const double margin = row_weight + 1e-9 * total;
    for (const double fraction : kQuartileFractions)
      is_kept[bin] |= preceding_weight - margin <= fraction * total &&
                      fraction * total <= preceding_weight + bin_weights[bin] + margin;
  }
  Buffer<double> kept_values;
  Buffer<double> kept_weights;
  Buffer<double> representatives(kBinCount);
  Buffer<uint32_t> last_indices(kBinCount, UINT32_MAX);
  for_each_index({0, values.size()}, 4, [&](size_t i) {
    const uint16_t bin = bin_indices[i];
    representatives[bin] = values[i];
    if (!is_kept[bin]) return;
    // Merge duplicates, which dominate binary and count features, unless that could lose the minimum weight:
    // it defines the weight of one row.
    uint32_t& last_index = last_indices[bin];
    if (last_index != UINT32_MAX && kept_values[last_index] == values[i] && row_weight == 1) {
      kept_weights[last_index] += weights[i];
      return;
    }
    last_index = kept_values.size();
    kept_values.push_back(values[i]);
    kept_weights.push_back(weights[i]);
  });
  bool has_min_weight = row_weight == 1;
  for (size_t bin = 0; bin < kBinCount; ++bin) {
    if (is_kept[bin] || bin_weights[bin] == 0) continue;
    kept_values.push_back(representatives[bin]);
    kept_weights.push_back(bin_weights[bin]);
    if (has_min_weight || bin_weights[bin] < 2 * row_weight) continue;
    kept_weights.back() -= row_weight;
    kept_values.push_back(representatives[bin]);
    kept_weights.push_back(row_weight);
    has_min_weight = true;
  }
  return compute_quartiles_by_sorting(kept_values, kept_weights);
}

}  // namespace pgc::report
