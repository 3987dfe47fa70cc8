#include "pipeline/choose_k/observations.h"

#include <cmath>

#include "quality/imputation.h"
#include "runtime/parallel.h"
#include "runtime/random.h"

namespace pgc {
namespace {

// The distinct values of dimension `dim` in the first `point_count` points, ascending and without NaN.
Buffer<double> list_distinct_values(const Points& points, size_t dim, size_t point_count) {
  Buffer<double> values;
  for (size_t i = 0; i < point_count; ++i) {
    if (!std::isnan(points[i][dim])) values.push_back(points[i][dim]);
  }
  std::ranges::sort(values);
  values.resize(std::unique(values.begin(), values.end()) - values.begin());
  return values;
}

// Whether dimension `dim` makes equal rows improbable: most of its values are distinct and not evenly spaced.
bool is_continuous_dimension(const Points& points, size_t dim, size_t point_count) {
  const Buffer<double> values = list_distinct_values(points, dim, point_count);
  if (values.size() < 4 || 2 * values.size() <= point_count) return false;
  size_t even_count = 0;
  for (size_t i = 2; i < values.size(); ++i) {
    const double step = values[i] - values[i - 1];
    even_count += std::abs(step - (values[i - 1] - values[i - 2])) <= 1e-6 * step ? 1 : 0;
  }
  return 4 * even_count < values.size();
}

// The weight of one independent row. Preprocessing merges equal rows, so a large weight is either a row count
// or one row's importance. On a grid it is taken as a count, and with a continuous feature as an importance.
double estimate_row_weight(InputView points, double total_weight) {
  constexpr size_t kMaxInspectedCount = 1024;
  const size_t point_count = std::min(points.size(), kMaxInspectedCount);
  const Points inspected = points.select_subset(make_index_range(point_count));
  bool is_continuous = false;
  for_each_index({0, points.space.numeric_dims}, 128 * point_count, [&](size_t dim) {
    is_continuous = is_continuous || is_continuous_dimension(inspected, dim, point_count);
  });
  Buffer<double> weights(std::span(points.weights.data(), point_count));
  std::ranges::sort(weights);
  if (is_continuous) return weights[point_count * 9 / 10];
  // In a small grid, even the rarest point can stand for many rows.
  constexpr size_t kMaxSmallGridSize = 64;
  constexpr double kSmallGridRowCount = 512;
  const double decile = weights[point_count / 10];
  return points.size() > kMaxSmallGridSize
             ? decile
             : std::min(decile, std::max(1.0, total_weight / kSmallGridRowCount));
}

// Whether the first observations repeat values of dimension `dim` so often that the grid is visible.
bool has_frequent_ties(const Observations& observations, size_t dim) {
  constexpr size_t kMaxInspectedCount = 128;
  const size_t count = std::min(observations.size(), kMaxInspectedCount);
  const size_t point_count = observations.point_indices[count - 1] + 1;
  return 10 * list_distinct_values(observations.points, dim, point_count).size() <= 9 * count;
}

// Element i is how far values[i - 1] and values[i] extend toward each other: halfway, unless their difference
// is more than twice that of both adjacent pairs. The first and last value extend equally to both sides.
Buffer<double> compute_rounding_margins(const Buffer<double>& values) {
  Buffer<double> margins(values.size() + 1, 0);
  for (size_t i = 1; i < values.size(); ++i) {
    const double adjacent_step = std::max(i > 1 ? values[i - 1] - values[i - 2] : 0,
                                          i + 1 < values.size() ? values[i + 1] - values[i] : 0);
    const double step = values[i] - values[i - 1];
    margins[i] = values.size() == 2 || step <= 2.001 * adjacent_step ? step / 2 : adjacent_step / 2;
  }
  margins[0] = margins[1];
  margins.back() = margins[values.size() - 1];
  return margins;
}

}  // namespace

void Observations::add_point(const double* point, size_t count, size_t input_index) {
  for (size_t copy = 0; copy < count; ++copy) point_indices.push_back(points.size());
  points.add_point(point, static_cast<double>(count));
  input_indices.push_back(input_index);
}

Observations draw_observations(InputView points, size_t max_count) {
  const double total_weight = parallel_sum(points.size(), 1, [&](size_t i) { return points.weights[i]; });
  const double row_weight =
      std::max(estimate_row_weight(points, total_weight), total_weight / static_cast<double>(max_count));
  Observations observations{Points(points.space), {}, {}};
  PointReader reader(points);
  for_each_index({0, points.size()}, 16, [&](size_t i) {
    // The points are in hash order, so the index is a uniform variate that few other rows can change much.
    const double variate = 1 - (static_cast<double>(i) + 0.5) / static_cast<double>(points.size());
    const auto count = static_cast<size_t>(points.weights[i] / row_weight + variate);
    if (count > 0) observations.add_point(reader.read_point(i), count, i);
  });
  return observations;
}

Observations draw_complete_observations(InputView points, const Encoding& encoding, size_t max_count) {
  Observations all = draw_observations(points, max_count);
  Observations complete{Points(points.space), {}, {}};
  for_each_index({0, all.points.size()}, 4 * points.dims(), [&](size_t i) {
    if (std::ranges::none_of(all.points.coords.get_row(i), [](double value) { return std::isnan(value); }))
      complete.add_point(all.points[i], static_cast<size_t>(all.points.weights[i]), all.input_indices[i]);
  });
  if (4 * complete.size() >= all.size()) return complete;
  impute_missing(all.points, encoding);
  return all;
}

Observations remove_dims(const Observations& observations, std::span<const uint32_t> removed_dims) {
  const MetricSpace& space = observations.points.space;
  Buffer<uint32_t> kept_dims;
  MetricSpace kept_space;
  for (size_t dim = 0; dim < space.dims(); ++dim) {
    if (std::ranges::contains(removed_dims, dim)) continue;
    kept_dims.push_back(dim);
    if (dim < space.numeric_dims) {
      ++kept_space.numeric_dims;
    } else {
      kept_space.categories.push_back(space.categories[dim - space.numeric_dims]);
    }
  }
  Observations kept{Points(kept_space), {}, {}};
  Buffer<double> point(kept_dims.size());
  for_each_index({0, observations.points.size()}, 64 + point.size(), [&](size_t i) {
    for (size_t j = 0; j < kept_dims.size(); ++j) point[j] = observations.points[i][kept_dims[j]];
    kept.add_point(point.data(), static_cast<size_t>(observations.points.weights[i]),
                   observations.input_indices[i]);
  });
  return kept;
}

Points dither_observations(const Observations& observations) {
  Points dithered(observations.points.space);
  for_each_index({0, observations.size()}, dithered.dims(),
                 [&](size_t i) { dithered.add_point(observations[i], 1); });
  for_each_index({0, dithered.space.numeric_dims}, 128 * observations.size(), [&](size_t dim) {
    if (!has_frequent_ties(observations, dim)) return;
    const Buffer<double> values = list_distinct_values(observations.points, dim, observations.points.size());
    const Buffer<double> margins = compute_rounding_margins(values);
    SplitMix64 random(dim);
    for (size_t i = 0; i < dithered.size(); ++i) {
      double& value = dithered.coords[i][dim];
      const size_t index = std::ranges::lower_bound(values, value) - values.begin();
      value += std::lerp(-margins[index], margins[index + 1], random.next_uniform());
    }
  });
  return dithered;
}

}  // namespace pgc
