#include "multipass/representative_rows.h"

#include <cmath>

namespace pgc {

size_t RepresentativeRows::estimate_count(size_t feature_count, size_t capacity) {
  // Three rows for each feature must not add more than a quarter to the sample.
  return 12 * feature_count <= capacity ? 3 * feature_count : 0;
}

RepresentativeRows::RepresentativeRows(const SamplingPlan& plan) {
  const bool can_store_extremes = estimate_count(plan.features.size(), plan.settings.capacity) > 0;
  for (size_t j = 0; j < plan.features.size(); ++j) {
    if (plan.features[j].max_level_count > 0) {
      categorical_features_.push_back(
          {.feature_index = j, .max_level_count = plan.features[j].max_level_count});
    } else if (can_store_extremes) {
      numeric_features_.push_back({.feature_index = j});
    }
  }
}

bool RepresentativeRows::Candidate::offer_value(double new_value, uint64_t new_hash) {
  if (new_value > value || (new_value == value && new_hash > hash)) return false;
  *this = {new_value, new_hash};
  return true;
}

bool RepresentativeRows::NumericFeature::offer_value(double value, uint64_t hash) {
  if (value > second_minimum.value && -value > negated_maximum.value) [[likely]] {
    return false;
  }
  if (value < minimum.value) second_minimum = minimum;
  const bool is_low = (value <= minimum.value ? minimum : second_minimum).offer_value(value, hash);
  return negated_maximum.offer_value(-value, hash) || is_low;
}

bool RepresentativeRows::CategoricalFeature::offer_value(double code, uint64_t hash) {
  // One level above max_level_count suffices for the fit to reject the feature.
  const uint32_t level = levels.size() > max_level_count ? levels.find(code) : levels.add(code);
  if (level == ValueIdMap::kAbsent) return false;
  if (level == min_hashes.size()) min_hashes.push_back(hash);
  min_hashes[level] = std::min(min_hashes[level], hash);
  return min_hashes[level] == hash;
}

bool RepresentativeRows::offer_row(const double* row, uint64_t hash) {
  bool is_representative = false;
  const auto offer_to_each = [&](auto& features) {
    for (auto& feature : features) {
      const double value = row[feature.feature_index];
      if (std::isfinite(value)) is_representative |= feature.offer_value(value, hash);
    }
  };
  offer_to_each(numeric_features_);
  offer_to_each(categorical_features_);
  return is_representative;
}

}  // namespace pgc
