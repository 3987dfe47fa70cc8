#include "methods/density/row_weight.h"

#include <cmath>

#include "methods/resolution.h"

namespace pgc::density {

RowWeight::RowWeight(const Dataset& dataset) : row_count(static_cast<double>(dataset.input.size())) {
  const InputView points = dataset.input;
  // The mean weight of a point, winsorized so that a few heavy points do not turn all others into noise.
  Buffer<double> sample(std::span(points.weights).first(std::min(points.size(), kResolutionSampleSize)));
  std::ranges::sort(sample);
  const double max_weight = sample[(sample.size() - 1) * 95 / 100];
  double relative_sum = 0;
  for (const double point_weight : sample) relative_sum += std::min(1.0, point_weight / max_weight);
  weight = max_weight * (relative_sum / static_cast<double>(sample.size()));

  // Among very few points, duplicates count as rows.
  constexpr size_t kMaxRowCount = 100;
  if (points.size() >= kMinDensityPointCount || dataset.row_count <= points.size()) return;
  row_count = static_cast<double>(std::min(dataset.row_count, kMaxRowCount));
  weight *= static_cast<double>(points.size()) / row_count;
}

double RowWeight::get_significant_size() const {
  return std::max(kDefaultRowCount, std::round(0.75 * std::sqrt(row_count))) * weight;
}

bool has_one_numeric_feature(const Dataset& dataset) {
  if (dataset.input.get_view().is_precomputed()) return false;
  std::optional<uint32_t> feature_index;
  // A cyclic feature has two dimensions.
  for (size_t j = 0; j < dataset.encoding.active_numeric_count(); ++j) {
    if (dataset.ranges[j].get_length() == 0) continue;
    if (feature_index && feature_index != dataset.encoding.get_active_features()[j]) return false;
    feature_index = dataset.encoding.get_active_features()[j];
  }
  return feature_index.has_value();
}

}  // namespace pgc::density
