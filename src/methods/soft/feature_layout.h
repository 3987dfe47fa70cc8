// Partitions a point's coordinates into continuous, count and categorical dimensions.
#pragma once

#include "distance/metric_space.h"

namespace pgc::soft {

// The covariance that a cluster stores: none, one variance per continuous dimension, or a full matrix.
enum class CovarianceForm : uint8_t { spherical, diagonal, full };

// A point holds continuous values, then counts, then categories. The levels of all categories are numbered
// consecutively.
struct FeatureLayout {
  FeatureLayout(const MetricSpace& point_space, CovarianceForm covariance_form, size_t count_dims = 0)
      : space(point_space), form(covariance_form), continuous_dims(point_space.numeric_dims - count_dims) {
    for (const Category& category : space.categories)
      level_offsets.push_back(std::exchange(level_count, level_count + category.level_count));
  }

  size_t get_numeric_dims() const { return space.numeric_dims; }
  size_t get_count_dims() const { return get_numeric_dims() - continuous_dims; }
  size_t get_category_count() const { return space.categories.size(); }
  IndexRange get_level_range(size_t category) const {
    return {level_offsets[category], level_offsets[category] + space.categories[category].level_count};
  }

  // One slot per level, then one per category for unseen values, then one for all missing values.
  size_t get_slot_count() const {
    return get_category_count() == 0 ? 0 : level_count + get_category_count() + 1;
  }
  size_t get_unseen_slot(size_t category) const { return level_count + category; }
  size_t get_slot(size_t category, double level) const {
    if (level >= 0) return level_offsets[category] + static_cast<size_t>(level);
    return level < 0 ? get_unseen_slot(category) : get_slot_count() - 1;
  }

  // The number of values in a cluster's covariance, and in its second moments, which store only a triangle.
  size_t get_covariance_size() const {
    return form == CovarianceForm::spherical  ? 0
           : form == CovarianceForm::diagonal ? continuous_dims
                                              : continuous_dims * continuous_dims;
  }
  size_t get_second_moment_count() const {
    return form == CovarianceForm::full ? continuous_dims * (continuous_dims + 1) / 2 : get_covariance_size();
  }
  // The index of dimension `j`'s variance in a covariance.
  size_t get_variance_index(size_t j) const {
    return form == CovarianceForm::full ? j * (continuous_dims + 1) : j;
  }

  // Estimated CPU cycles per row of a tile and per cluster.
  size_t estimate_cycles() const {
    return 3 + (get_numeric_dims() + get_second_moment_count()) / 6 + 3 * get_category_count();
  }

  MetricSpace space;
  CovarianceForm form;
  size_t continuous_dims;
  size_t level_count = 0;
  Buffer<size_t> level_offsets;
  // Whether points may contain NaN.
  bool has_missing_values = false;
};

}  // namespace pgc::soft
