#include "methods/density/dithering.h"

#include "methods/resolution.h"
#include "runtime/parallel.h"
#include "runtime/random.h"

namespace pgc::density {

DitheredInput::DitheredInput(const Dataset& dataset) {
  const Buffer<double> steps = estimate_grid_steps(dataset);
  if (steps.empty()) return;
  // A coarse step is large relative to both the finest step and the spread of its feature.
  constexpr double kMinStepRatio = 3;
  const Encoding& encoding = dataset.encoding;
  const double min_step = std::ranges::min(steps);
  Buffer<uint32_t> coarse_dims;
  for (size_t dim = 0; dim < steps.size(); ++dim) {
    const bool is_linear = encoding.get_metric_transform().is_identity() &&
                           encoding.get_active_feature(dim).transform.get_kind() == Transform::Kind::none;
    const double stddev =
        dataset.moments[dim].stddev * encoding.get_active_feature(dim).factor / encoding.get_space().divisor;
    if (is_linear && steps[dim] > kMinStepRatio * min_step && kMinStepRatio * steps[dim] > stddev) {
      coarse_dims.push_back(dim);
      // If every feature is rounded, the points are too few to fill the rounding intervals.
      if (min_step > 0) grid_step = std::max(grid_step, steps[dim] / 2);
    } else {
      grid_step = std::max(grid_step, steps[dim]);
    }
  }
  if (coarse_dims.empty()) return;
  Points& copy = points.emplace(dataset.input.get_dense());
  // The points are in canonical order, so the offsets do not depend on the row order.
  parallel_for(copy.size(), 8 + 8 * coarse_dims.size(), [&](size_t i) {
    SplitMix64 random(mix64(i));
    for (const uint32_t dim : coarse_dims)
      copy.coords[i][dim] += (random.next_uniform() - 0.5) * steps[dim] * copy.space.divisor;
  });
}

}  // namespace pgc::density
