#include "methods/capabilities/decision_function.h"

#include <cmath>

#include "runtime/interrupt.h"

namespace pgc {
namespace {

double compute_norm_term(const MetricSpace& space, double difference) {
  const Norm norm = space.get_norm();
  return norm == Norm::euclidean   ? difference * difference
         : norm == Norm::minkowski ? std::pow(std::abs(difference), space.p)
                                   : std::abs(difference);
}

}  // namespace

CostTerms::CostTerms(MetricSpace point_space, const Matrix& component_centers,
                     const LevelCostFunction& get_level_cost)
    : space(std::move(point_space)),
      continuous_dims(space.numeric_dims),
      centers(component_centers.row_count(), space.numeric_dims),
      bases(component_centers.row_count(), 0.0) {
  size_t slot_count = 0;
  for (const Category& category : space.categories)
    level_offsets.push_back(std::exchange(slot_count, slot_count + category.level_count + 1));
  level_costs = Matrix(centers.row_count(), slot_count);
  for_each_index({0, centers.row_count()}, 32 * slot_count + space.numeric_dims, [&](size_t c) {
    centers.set_row(c, component_centers[c]);
    for (size_t q = 0; q < space.categories.size(); ++q) {
      for_each_index({0, space.categories[q].level_count + 1}, 32, [&](size_t slot) {
        level_costs[c][level_offsets[q] + slot] = get_level_cost(c, q, static_cast<int64_t>(slot) - 1);
      });
    }
  });
}

double CostTerms::compute_term(size_t component, size_t dim, double coordinate) const {
  if (std::isnan(coordinate)) return coordinate;
  if (dim >= space.numeric_dims)
    return get_level_costs(component, dim - space.numeric_dims)[static_cast<size_t>(coordinate + 1)];
  if (dim >= continuous_dims)
    return get_offset(component, dim) + count_slopes[component][dim - continuous_dims] * coordinate;
  const double scale = has_scales() ? scales[component][dim] : 1;
  return get_offset(component, dim) +
         compute_norm_term(space, (coordinate - centers[component][dim]) * scale);
}

CostTerms make_point_cost_terms(const MetricSpace& space, const Matrix& points) {
  return {space, points, [&](size_t c, size_t category, int64_t level) {
            const double point_level = points[c][space.numeric_dims + category];
            if (std::isnan(point_level)) return point_level;
            return point_level == static_cast<double>(level)
                       ? 0
                       : compute_norm_term(space, space.categories[category].mismatch_distance);
          }};
}

}  // namespace pgc
