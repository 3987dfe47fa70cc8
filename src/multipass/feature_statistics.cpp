#include "multipass/feature_statistics.h"

#include <cmath>

namespace pgc {

FeatureStatistics::FeatureStatistics(size_t feature_count)
    : ranges_(feature_count, {}), sums_(3 * feature_count + 1) {}

FeatureStatistics::FeatureStatistics(ByteReader& reader, size_t feature_count)
    : ranges_(reader.read_array<ValueRange>()), sums_(reader.read_sums()) {
  ByteReader::require_valid(ranges_.size() == feature_count && sums_.size() == 3 * feature_count + 1);
}

void FeatureStatistics::write(ByteWriter& writer) const {
  writer.write_array<ValueRange>(ranges_);
  writer.write_sums(sums_);
}

void FeatureStatistics::ValueRange::merge(const ValueRange& other) {
  min_value = std::min(min_value, other.min_value);
  max_value = std::max(max_value, other.max_value);
  missing_count += other.missing_count;
}

void FeatureStatistics::add(const FeatureTable& batch, const TableStatistics& table_statistics,
                            const SamplingPlan& plan) {
  const size_t feature_count = ranges_.size();
  Buffer<double> origins(feature_count);
  for (size_t j = 0; j < feature_count; ++j) {
    origins[j] = plan.features[j].origin;
    ranges_[j].merge({table_statistics.min_values[j], table_statistics.max_values[j]});
  }
  TermBuffer buffer(sums_, 0, sums_.size());
  for_each_index({0, batch.row_count()}, 16 + 16 * feature_count, [&](size_t row) {
    const double* values = batch[row];
    double* terms = buffer.append_row();
    const double weight = terms[3 * feature_count] = batch.get_weight(row);
    for (size_t j = 0; j < feature_count; ++j) {
      const double deviation = values[j] - origins[j];
      terms[j] = weight;
      terms[feature_count + j] = weight * deviation;
      terms[2 * feature_count + j] = weight * deviation * deviation;
    }
    for (size_t j = 0; table_statistics.incomplete_count > 0 && j < feature_count; ++j) {
      if (std::isfinite(values[j])) continue;
      ++ranges_[j].missing_count;
      terms[j] = terms[feature_count + j] = terms[2 * feature_count + j] = 0;
    }
    if (table_statistics.row_statuses[row] != RowStatus::fitted) std::fill_n(terms, sums_.size(), 0.0);
  });
  buffer.flush();
}

void FeatureStatistics::merge(const FeatureStatistics& other) {
  for (size_t j = 0; j < ranges_.size(); ++j) ranges_[j].merge(other.ranges_[j]);
  sums_.merge(other.sums_);
}

FeatureStatistics::Result FeatureStatistics::compute_result(size_t feature_index,
                                                            const SamplingPlan& plan) const {
  const size_t feature_count = ranges_.size();
  const auto [min_value, max_value, missing_count] = ranges_[feature_index];
  const double weight = sums_.get_total(feature_index);
  const double mean_deviation = sums_.get_total(feature_count + feature_index) / weight;
  const double mean_square = sums_.get_total(2 * feature_count + feature_index) / weight;
  const double variance = mean_square - mean_deviation * mean_deviation;
  // This argument order propagates a NaN mean.
  const double mean =
      std::min(std::max(plan.features[feature_index].origin + mean_deviation, min_value), max_value);
  const double stddev = variance > 0x1p-44 * mean_square ? std::sqrt(variance) : std::nan("");
  return {.population = {min_value, max_value, mean, stddev},
          .present_fraction = weight / sums_.get_total(3 * feature_count),
          .is_ill_conditioned = min_value < max_value && variance < 0x1p-27 * mean_square};
}

}  // namespace pgc
