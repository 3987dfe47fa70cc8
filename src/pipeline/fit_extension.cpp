#include "pipeline/fit_extension.h"

#include "runtime/parallel.h"

namespace pgc {

void extend_fit(InputView points, std::span<const uint32_t> fitted_indices, FitResult& fit) {
  Buffer<int32_t> labels(points.size());
  Buffer<double> distances(fit.distances.empty() ? 0 : points.size());
  Buffer<bool> is_core(fit.is_core.empty() ? 0 : points.size());
  Buffer<uint32_t> other_indices;
  for_each_index({0, points.size()}, 8, [&](size_t i) {
    const size_t position = i - other_indices.size();
    if (position == fitted_indices.size() || fitted_indices[position] != i) return other_indices.push_back(i);
    labels[i] = fit.labels[position];
    if (!distances.empty()) distances[i] = fit.distances[position];
    if (!is_core.empty()) is_core[i] = fit.is_core[position];
  });
  parallel_for(other_indices.size(), fit.state->estimate_predict_cost(), [&](size_t position) {
    const uint32_t i = other_indices[position];
    const Prediction prediction = fit.state->predict(PointReader(points).read_point(i));
    labels[i] = prediction.component;
    if (!distances.empty()) distances[i] = prediction.distance;
    if (!is_core.empty()) is_core[i] = prediction.is_core.value_or(false);
  });
  fit.labels = std::move(labels);
  fit.distances = std::move(distances);
  fit.is_core = std::move(is_core);
}

}  // namespace pgc
