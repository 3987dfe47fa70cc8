#include "multipass/sampling_plan.h"

#include <cmath>

#include "preprocessing/feature_checks.h"
#include "preprocessing/feature_options.h"
#include "runtime/limits.h"

namespace pgc {

SamplingPlan::SamplingPlan(const MethodSpec& spec, const FeatureTable& table, size_t capacity) {
  const PreprocessingOptions& preprocessing = spec.get_preprocessing_options();
  settings = {
      .missing = preprocessing.missing == MissingPolicy::error ? MissingPolicy::skip : preprocessing.missing,
      .metric = preprocessing.metric,
      .seed = mix64(spec.get_method().get_iteration_options().seed),
      .capacity = capacity};
  missing_ranges = MissingValueFilter(preprocessing.missing_values, table).list_ranges(table);
  // In an empty table, a feature is categorical only by its type or by an option.
  const FeatureTable empty_table = table.select_rows({});
  const std::vector<FeatureOptions> feature_options = resolve_feature_options(
      empty_table, TableStatistics(empty_table, settings.missing, settings.metric), preprocessing);
  for (const Column& column : table.get_columns()) {
    for (const FeatureOptions& options :
         std::span(feature_options).subspan(column.first_feature_index, column.feature_count))
      features.push_back(
          {.max_level_count = options.is_categorical ? get_category_limit(column, preprocessing) : 0});
  }
}

SamplingPlan::SamplingPlan(ByteReader& reader) {
  ByteReader::require_valid(reader.read_value<AggregateState::Kind>() == AggregateState::Kind::sampling_plan);
  settings = reader.read_value<Settings>();
  features = reader.read_array<FeaturePlan>();
  missing_ranges = reader.read_array<FeatureMissingRange>();
  row_counts = CountMinSketch(reader);
  row_count_noise = reader.read_value<CountMinSketch::Noise>();
  ByteReader::require_valid(features.size() <= limits::kMaxFeatures && settings.capacity > 0 &&
                            settings.capacity <= limits::kMaxRows);
}

void SamplingPlan::write(ByteWriter& writer) const {
  writer.write_value(AggregateState::Kind::sampling_plan);
  writer.write_value(settings);
  writer.write_array<FeaturePlan>(features);
  writer.write_array<FeatureMissingRange>(missing_ranges);
  row_counts.write(writer);
  writer.write_value(row_count_noise);
}

Buffer<char> SamplingPlan::save() const {
  ByteWriter writer;
  write(writer);
  return std::move(writer.bytes);
}

double SamplingPlan::compute_importance(const double* row, uint64_t hash) const {
  if (settings.previous_pass_count == 0) return 1;
  // An outlier can form its own cluster, so a row beyond five standard deviations has a higher importance. So
  // does a row with a rarely present feature.
  double max_squared_score = 0;
  double max_rarity = 1;
  for (size_t j = 0; j < features.size(); ++j) {
    if (!std::isfinite(row[j])) continue;
    const double deviation = row[j] - features[j].origin;
    max_squared_score = std::max(max_squared_score, deviation * deviation * features[j].precision);
    max_rarity = std::max(max_rarity, features[j].rarity);
  }
  max_squared_score *= get_score_factor();
  const bool is_outlier = max_squared_score > 25 && std::isfinite(max_squared_score);
  // Equal rows are all drawn or all omitted, so they count as one row of their total weight.
  const double row_count = row_counts.empty() ? 0 : row_counts.get_upper_bound(hash) - row_count_noise.median;
  return max_rarity * (is_outlier ? max_squared_score / 4 : 1) *
         std::max(1.0, row_count > 3 * row_count_noise.stddev ? row_count : 1);
}

bool SamplingPlan::is_compatible(const SamplingPlan& other) const {
  return settings.seed == other.settings.seed &&
         settings.previous_pass_count == other.settings.previous_pass_count &&
         std::ranges::equal(features, other.features);
}

}  // namespace pgc
