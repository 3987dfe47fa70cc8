#include "preprocessing/empirical_distribution.h"

#include <cmath>

#include "runtime/sort.h"

namespace pgc {

EmpiricalDistribution::EmpiricalDistribution(const Points& points, size_t dim) {
  // The column is read several times, and a contiguous copy stays in cache.
  Buffer<double> column(points.size());
  for_each_index({0, column.size()}, 8, [&](size_t i) { column[i] = points[i][dim]; });
  const Buffer<uint32_t> order = argsort(column.data(), column.size());
  values_.resize(column.size());
  cumulative_weights_.resize(column.size());
  double total = 0;
  double min_weight = row_weight_;
  double previous_value = std::nan("");
  size_t distinct_count = 0;
  for_each_index({0, order.size()}, 64, [&](size_t i) {
    const double value = column[order[i]];
    if (std::isnan(value)) return;
    const double weight = points.weights[order[i]];
    total += weight;
    min_weight = std::min(min_weight, weight);
    // Whether a value repeats is unpredictable, so this does not branch on it.
    distinct_count += value != std::exchange(previous_value, value) ? 1 : 0;
    values_[distinct_count - 1] = value;
    cumulative_weights_[distinct_count - 1] = total;
  });
  row_weight_ = min_weight;
  for (Buffer<double>* buffer : {&values_, &cumulative_weights_}) {
    buffer->resize(distinct_count);
    if (distinct_count < column.size() / 2) buffer->shrink_to_fit();
  }
}

double EmpiricalDistribution::compute_quantile(double fraction) const {
  const double position = fraction * (cumulative_weights_.back() - row_weight_);
  const size_t i = std::ranges::upper_bound(cumulative_weights_, position) - cumulative_weights_.begin();
  if (i + 1 >= size()) return values_.back();
  const double excess_weight = position - (cumulative_weights_[i] - row_weight_);
  return excess_weight <= 0 ? values_[i]
                            : values_[i] + (values_[i + 1] - values_[i]) * (excess_weight / row_weight_);
}

}  // namespace pgc
