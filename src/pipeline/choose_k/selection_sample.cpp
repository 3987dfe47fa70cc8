#include "pipeline/choose_k/selection_sample.h"

#include "runtime/parallel.h"

namespace pgc {

SelectionSample draw_selection_sample(InputView input, size_t sample_size) {
  if (input.size() <= sample_size) {
    SelectionSample all{Input::make_copy(input), Buffer<uint32_t>(input.size())};
    for_each_index({0, input.size()}, 1, [&](size_t i) { all.point_indices[i] = i; });
    return all;
  }
  const Points& points = input.get_dense();
  // The points are already in random order, so one pass of systematic sampling suffices. Half of the
  // probability is uniform, so that a few high-weight points cannot dominate the sample.
  const double weight_per_draw = parallel_sum(points.size(), 1, [&](size_t i) { return points.weights[i]; }) /
                                 static_cast<double>(sample_size);
  const double uniform_probability = static_cast<double>(sample_size) / static_cast<double>(points.size());
  SelectionSample sample{Points(points.space), {}, weight_per_draw};
  double accumulated = 0.5;
  for_each_index({0, points.size()}, 16, [&](size_t i) {
    const double expected_draws = points.weights[i] / weight_per_draw;
    const double probability = std::min(1.0, (expected_draws + uniform_probability) / 2);
    accumulated += probability;
    if (accumulated < 1) return;
    accumulated -= 1;
    sample.points.add_point(points, i, expected_draws / probability);
    sample.point_indices.push_back(i);
  });
  return sample;
}

}  // namespace pgc
