// One-hot encoding of points, for centers and other means. A category becomes one coordinate for each level,
// scaled so that the Euclidean distance between two levels equals its `mismatch_distance`.
#pragma once

#include <numbers>

#include "distance/euclidean.h"

namespace pgc {

size_t get_one_hot_dims(const MetricSpace& space);

inline double get_one_hot_value(const Category& category) {
  return category.mismatch_distance / std::numbers::sqrt2;
}

// Calls visit(encoded index, value) for each nonzero one-hot coordinate of `point`.
template <class Visit>
void for_each_one_hot_entry(const MetricSpace& space, const double* point, const Visit& visit) {
  size_t first = space.numeric_dims;
  point += space.numeric_dims;
  for (const Category& category : space.categories) {
    if (*point >= 0) visit(first + static_cast<size_t>(*point), get_one_hot_value(category));
    first += category.level_count;
    ++point;
  }
}

void encode_one_hot(const MetricSpace& space, const double* point, double* out);

// Adds weight * the encoded point to sums[0 .. one_hot_dims), and `weight` to sums[one_hot_dims].
inline void accumulate_one_hot(const MetricSpace& space, const double* point, double weight,
                               size_t one_hot_dims, double* sums) {
  if (space.categories.empty()) return accumulate_weighted_point(point, weight, one_hot_dims, sums);
  for (size_t j = 0; j < space.numeric_dims; ++j) sums[j] += weight * point[j];
  for_each_one_hot_entry(space, point, [&](size_t index, double value) { sums[index] += weight * value; });
  sums[one_hot_dims] += weight;
}

// Not thread-safe.
class OneHotEncoder {
 public:
  explicit OneHotEncoder(const MetricSpace& space)
      : space_(space), encoded_(space.categories.empty() ? 0 : get_one_hot_dims(space)) {}

  // The result is valid until the next call.
  const double* operator()(const double* point) {
    if (space_.categories.empty()) return point;
    encode_one_hot(space_, point, encoded_.data());
    return encoded_.data();
  }

 private:
  const MetricSpace& space_;
  Buffer<double> encoded_;
};

}  // namespace pgc
