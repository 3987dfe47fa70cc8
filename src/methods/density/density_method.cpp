#include "methods/density/density_method.h"

#include "methods/density/eps_selection.h"
#include "methods/density/k_distances.h"
#include "methods/density/row_weight.h"
#include "runtime/limits.h"

namespace pgc::density {

KDistances DensityMethod::compute_k_distances(const Dataset& dataset) const {
  validate_dataset(dataset);
  KDistances curve = density::compute_k_distances(dataset.input, resolve_min_points(dataset));
  curve.knee = run_with_selected_eps(dataset, curve.knee, curve.min_points).eps;
  return curve;
}

// Only methods with a k are fitted on samples.
FitResult DensityMethod::fit(InputView /*points*/, const FitContext& context) const {
  return fit_clusters(context.dataset, std::nullopt);
}

FitResult DensityMethod::refit(const Dataset& dataset, JsonView previous_statistics) const {
  budget::require_available(estimate_bytes(dataset.input, 0));
  return fit_clusters(dataset, find_previous_value(previous_statistics));
}

std::optional<double> DensityMethod::find_previous_value(JsonView previous_statistics) const {
  // Loading a model does not validate its statistics.
  try {
    return previous_statistics[parameter_name_].get_number_above(0);
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::invalid_parameter) throw;
    return std::nullopt;
  }
}

void DensityMethod::read_min_points(OptionReader& options, std::optional<size_t> default_value) {
  min_points_ = options.read_count("min_points", 1, limits::kMaxRows);
  if (!min_points_) min_points_ = default_value;
  if (min_points_) options.store_option("min_points", *min_points_);
}

double DensityMethod::resolve_min_points(const Dataset& dataset) const {
  return min_points_ ? static_cast<double>(*min_points_) : compute_default_min_points(dataset);
}

double DensityMethod::compute_default_min_points(const Dataset& dataset) const {
  return RowWeight(dataset).get_min_size();
}

void report_noise(InputView points, FitResult& fit, std::string hint) {
  fit.statistics.details.set("noise", parallel_sum(points.size(), 2, [&](size_t i) {
                               return points.weights[i] * static_cast<double>(fit.labels[i] == kNoise);
                             }));
  if (fit.state->get_component_count() == 0)
    fit.notices.push_back({"no clusters found, all rows are labeled as noise", std::move(hint), {}});
}

}  // namespace pgc::density
