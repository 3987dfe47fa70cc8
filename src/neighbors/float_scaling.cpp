#include "neighbors/float_scaling.h"

#include <array>
#include <cmath>

#include "neighbors/center_index.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

double compute_max_offset(const Points& points, const Buffer<double>& origin) {
  const size_t dims = origin.size();
  if (dims == 0) return 0;
  const Buffer<double> maxima = parallel_reduce(
      points.size(), dims, dims, 0.0,
      [&](IndexRange block, double* __restrict block_maxima) {
        for (size_t i = block.begin; i < block.end; ++i) {
          for (size_t j = 0; j < dims; ++j)
            block_maxima[j] = std::max(block_maxima[j], std::abs(points[i][j] - origin[j]));
        }
      },
      [](double a, double b) { return std::max(a, b); });
  return std::ranges::max(maxima);
}

}  // namespace

Buffer<double> compute_approximate_median(InputView points) {
  std::array<double, 15> values{};
  std::array<uint32_t, values.size()> indices{};
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = i * points.size() / indices.size();
  const Points sample = points.select_subset(indices);
  Buffer<double> median(points.space.numeric_dims);
  for (size_t j = 0; j < median.size(); ++j) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = sample[i][j];
    std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
    median[j] = values[values.size() / 2];
  }
  return median;
}

FloatScaling compute_float_scaling(const Points& points) {
  FloatScaling scaling;
  scaling.origin = compute_approximate_median(points);
  // A power of two that scales the maximum offset to about 2^30, so that squares do not overflow and rarely
  // underflow.
  double max_offset = points.space.is_on_sphere() ? 2 : compute_max_offset(points, scaling.origin);
  for (const Category& category : points.space.categories)
    max_offset = std::max(max_offset, get_one_hot_value(category));
  if (max_offset > 0) scaling.scale_factor = std::ldexp(1.0, std::min(30 - std::ilogb(max_offset), 500));
  for (const Category& category : points.space.categories) {
    const auto one_hot_value = static_cast<float>(get_one_hot_value(category) * scaling.scale_factor);
    scaling.categories.push_back({category.level_count, one_hot_value});
    scaling.category_squared_norm += one_hot_value * one_hot_value;
  }
  return scaling;
}

}  // namespace pgc
