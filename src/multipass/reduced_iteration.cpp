#include "multipass/reduced_iteration.h"

#include "linalg/reproducible_sums.h"
#include "model/reduced_state.h"

namespace pgc {

size_t ReducedIteration::get_statistics_size(const FittedState& current) const {
  const ReducedState* reduced = current.get_reduced_state();
  if (reduced == nullptr) return inner_.get_statistics_size(current);
  return inner_.get_statistics_size(reduced->get_inner_state()) +
         current.get_component_count() * (numeric_dims_ + 1);
}

void ReducedIteration::accumulate_statistics(const FittedState& current, const Points& points,
                                             std::span<const int32_t> labels,
                                             ReproducibleSums& statistics) const {
  const ReducedState* reduced = current.get_reduced_state();
  if (reduced == nullptr) return inner_.accumulate_statistics(current, points, labels, statistics);
  const FittedState& state = reduced->get_inner_state();
  Points components(reduced->get_reduction().reduce_points(points.coords), points.weights);
  components.space = reduced->get_reduction().get_encoding().get_space();
  ReproducibleSums inner_sums(inner_.get_statistics_size(state));
  inner_.accumulate_statistics(state, components, labels, inner_sums);

  ReproducibleSums::State padded = inner_sums.get_state();
  const ReproducibleSums zeros(statistics.size() - inner_sums.size());
  padded.scales.append(zeros.get_state().scales);
  for (size_t b = 0; b < padded.bins.size(); ++b) padded.bins[b].append(zeros.get_state().bins[b]);
  statistics.merge(ReproducibleSums(std::move(padded)));

  Buffer<double> terms(numeric_dims_ + 1);
  for_each_index({0, points.size()}, 64 + 16 * terms.size(), [&](size_t i) {
    for (size_t j = 0; j < numeric_dims_; ++j) terms[j] = points.weights[i] * points[i][j];
    terms.back() = points.weights[i];
    statistics.add_rows(inner_sums.size() + labels[i] * terms.size(), terms, terms.size());
  });
}

FitResult ReducedIteration::update_state(const FittedState& current, std::span<const double> statistics,
                                         const Encoding& encoding) const {
  const ReducedState* reduced = current.get_reduced_state();
  if (reduced == nullptr) return inner_.update_state(current, statistics, encoding);
  const size_t inner_size = inner_.get_statistics_size(reduced->get_inner_state());
  FitResult fit = inner_.update_state(reduced->get_inner_state(), statistics.first(inner_size),
                                      reduced->get_reduction().get_encoding());
  wrap_reduced_state(reduced->get_parameters(), fit);
  fit.centers = Matrix(current.get_component_count(), numeric_dims_);
  for_each_index({0, fit.centers.row_count()}, 16 * (1 + numeric_dims_), [&](size_t c) {
    const double* sums = &statistics[inner_size + c * (numeric_dims_ + 1)];
    for (size_t j = 0; j < numeric_dims_; ++j) fit.centers[c][j] = sums[j] / sums[numeric_dims_];
    if (encoding.get_space().is_on_sphere() && sums[numeric_dims_] > 0)
      normalize_vector(fit.centers[c], numeric_dims_);
  });
  return fit;
}

FitResult ReducedIteration::extrapolate_state(const FittedState& current, std::span<const double> statistics,
                                              const Encoding& encoding) const {
  return current.get_reduced_state() != nullptr ? update_state(current, statistics, encoding)
                                                : inner_.extrapolate_state(current, statistics, encoding);
}

void ReducedIteration::validate_state(const FittedState& updated) const {
  const ReducedState* reduced = updated.get_reduced_state();
  inner_.validate_state(reduced != nullptr ? reduced->get_inner_state() : updated);
}

}  // namespace pgc
