#include "pipeline/previous/warm_start.h"

#include <cmath>

#include "methods/capabilities/cluster_constraints.h"
#include "model/feature_mapping.h"
#include "model/reduced_state.h"
#include "pipeline/choose_k/choose_k.h"
#include "pipeline/restarts.h"
#include "preprocessing/coreset.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// The improvement at which a cold start is preferred, as a fraction of the cost. A log-likelihood has no
// natural zero, so there it is an absolute value per row.
constexpr double kMinImprovement = 0.01;

bool has_max_radius(const Method& method) {
  const ClusterConstraints* constraints = method.get_cluster_constraints();
  return constraints != nullptr && constraints->get_max_radius();
}

std::optional<Matrix> map_previous_centers(const Model& previous, const Encoding& encoding) {
  const FeatureMapping to_new(previous.get_encoding(), encoding);
  if (!to_new.is_complete() || previous.get_encoding().get_space().metric != encoding.get_space().metric)
    return std::nullopt;
  Matrix centers(previous.get_clusters().size(), encoding.dims());
  bool is_encoded = true;
  for_each_index(
      {0, centers.row_count()},
      256 + encoding.get_metric_transform().estimate_point_cost(encoding.get_features().size()),
      [&](size_t c) {
        Buffer<double> row = to_new.map_center(previous.get_clusters()[c]);
        for (size_t f = 0; f < row.size(); ++f) {
          const Feature& feature = encoding.get_features()[f];
          if (std::isnan(row[f]) ||
              (feature.is_categorical() && feature.levels->find_level(row[f]) == CategoryLevels::kUnseen))
            row[f] = feature.mean;
        }
        is_encoded = is_encoded && try_encode(encoding, row, centers[c]);
      });
  return is_encoded ? std::optional(std::move(centers)) : std::nullopt;
}

class WarmStart {
 public:
  WarmStart(const Method& method, const Dataset& dataset, Matrix initial_centers)
      : method_(method), dataset_(dataset), initial_centers_(std::move(initial_centers)) {}

  FitResult fit() const {
    if (has_max_radius(method_)) return fit_within_radius();
    std::optional<FitResult> warm_fit;
    if (is_competitive_on_sample()) {
      warm_fit = fit_from_centers(dataset_.input.get_dense());
      if (has_all_components(*warm_fit)) return std::move(*warm_fit);
    }
    FitResult cold_fit = fit_dataset(method_, dataset_);
    if (warm_fit || cold_fit.state->get_component_count() > get_k() ||
        (method_.requires_k_selection() && !has_all_components(cold_fit)))
      return cold_fit;
    warm_fit = fit_from_centers(dataset_.input.get_dense());
    if (!is_competitive(*warm_fit, cold_fit, dataset_.input.get_dense(), kMinImprovement)) return cold_fit;
    warm_fit->statistics.selected_parameter = cold_fit.statistics.selected_parameter;
    return std::move(*warm_fit);
  }

 private:
  size_t get_k() const { return initial_centers_.row_count(); }
  bool has_all_components(const FitResult& fit) const { return fit.state->get_component_count() == get_k(); }

  FitResult fit_from_centers(const Points& points) const {
    budget::require_available(method_.estimate_bytes(points, get_k()));
    const ProgressPhase phase("fitting from previous centers");
    return method_.fit(points, {dataset_, get_k(), method_.get_iteration_options().seed, &initial_centers_});
  }

  // A warm start only adds clusters, so a cold start replaces it if that needs clearly fewer, or is
  // clearly better with only k.
  FitResult fit_within_radius() const {
    FitResult warm_fit = fit_from_centers(dataset_.input.get_dense());
    FitResult cold_fit = fit_dataset(method_, dataset_);
    const size_t warm_count = warm_fit.state->get_component_count();
    const size_t cold_count = cold_fit.state->get_component_count();
    const bool is_cold_better =
        10 * cold_count < 9 * warm_count ||
        (cold_count == method_.get_k() && cold_fit.objective < (1 - kMinImprovement) * warm_fit.objective);
    return is_cold_better && method_.get_iteration_options().max_iterations != 0 ? std::move(cold_fit)
                                                                                 : std::move(warm_fit);
  }

  bool is_competitive(const FitResult& warm_fit, const FitResult& cold_fit, const Points& points,
                      double margin) const {
    if (!has_all_components(warm_fit)) return false;
    // max_iterations = 0 requests the previous centers unchanged.
    if (method_.get_iteration_options().max_iterations == 0 || !method_.is_better(cold_fit, warm_fit))
      return true;
    const double gain = cold_fit.objective - warm_fit.objective;
    if (gain < 0) return -gain <= margin * std::abs(warm_fit.objective);
    return gain <= margin * parallel_sum(points.size(), 1, [&](size_t i) { return points.weights[i]; });
  }

  // In a typical refresh, a sample shows that a cold start on all points would not improve the objective.
  bool is_competitive_on_sample() const {
    const size_t sample_size = std::max<size_t>(16'000, 200 * get_k());
    if (method_.requires_k_selection() || method_.get_cluster_constraints() != nullptr ||
        dataset_.input.size() < 4 * sample_size ||
        dataset_.encoding.get_missing_policy() == MissingPolicy::marginalize)
      return false;
    SplitMix64 random(method_.get_iteration_options().seed);
    const Points sample = sample_coreset(dataset_.input.get_dense(), sample_size, random);
    return is_competitive(fit_from_centers(sample), fit_with_restarts(method_, dataset_, sample, get_k()),
                          sample, kMinImprovement / 2);
  }

  const Method& method_;
  const Dataset& dataset_;
  Matrix initial_centers_;
};

}  // namespace

FitResult fit_with_warm_start(const Model& previous, const Method& method, const Dataset& dataset) {
  const size_t k = previous.get_clusters().size();
  std::optional<Matrix> initial_centers;
  if (method.get_capabilities().can_warm_start && !dataset.seeds && k > 0 && k < dataset.input.size() &&
      (method.requires_k_selection() || method.get_k() == k ||
       (has_max_radius(method) && method.get_k() < k)))
    initial_centers = map_previous_centers(previous, dataset.encoding);
  if (initial_centers && dataset.reduced) {
    return fit_reduced(method, dataset, [&](const Dataset& reduced) {
      return WarmStart(method, reduced, dataset.reduced->reduction->reduce_points(*initial_centers)).fit();
    });
  }
  return initial_centers ? WarmStart(method, dataset, std::move(*initial_centers)).fit()
                         : fit_dataset(method, dataset);
}

}  // namespace pgc
