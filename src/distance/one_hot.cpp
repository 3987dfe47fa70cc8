#include "distance/one_hot.h"

namespace pgc {

size_t get_one_hot_dims(const MetricSpace& space) {
  size_t one_hot_dims = space.numeric_dims;
  for (const Category& category : space.categories) one_hot_dims += category.level_count;
  return one_hot_dims;
}

void encode_one_hot(const MetricSpace& space, const double* point, double* out) {
  std::fill(std::copy_n(point, space.numeric_dims, out), out + get_one_hot_dims(space), 0.0);
  for_each_one_hot_entry(space, point, [&](size_t index, double value) { out[index] = value; });
}

}  // namespace pgc
