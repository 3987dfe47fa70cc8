#include "methods/density/radius_method.h"

#include <cmath>

#include "methods/density/dbscan_state.h"
#include "methods/density/range_search_tree.h"
#include "neighbors/bits/bit_vectors.h"
#include "runtime/limits.h"

namespace pgc::density {
namespace {

// The standard deviation of each coordinate after scaling. A category counts as a balanced binary feature
// (0.5).
Buffer<double> compute_scaled_stddevs(const Dataset& dataset) {
  const Encoding& encoding = dataset.encoding;
  Buffer<double> stddevs;
  for (size_t j = 0; j < encoding.get_active_features().size(); ++j) {
    const double stddev = j < encoding.active_numeric_count()  ? dataset.moments[j].stddev
                          : dataset.ranges[j].get_length() > 0 ? 0.5
                                                               : 0;
    stddevs.push_back(stddev * encoding.get_active_feature(j).factor);
  }
  return stddevs;
}

}  // namespace

RadiusMethod::RadiusMethod(OptionReader& options, bool has_noise, std::string_view radius_name)
    : DensityMethod(options,
                    {.requires_input_units = true,
                     .requires_constant_features = true,
                     .accepts_pairs_without_distance = !has_noise},
                    radius_name),
      has_noise_(has_noise),
      eps_(has_noise ? options.read_number_above(radius_name, 0)
                     : options.read_number(radius_name, 0, std::numeric_limits<double>::max())) {}

void RadiusMethod::require_radius() const {
  if (eps_) return;
  throw Error(ErrorCode::invalid_parameter, concat(format_quoted(get_parameter_name()), " must not be NULL"),
              "Specify the distance within which rows are linked. cluster.k_distances suggests one.");
}

// Without scaling, a feature with large units would dominate the distances, and the result would not show
// it.
void RadiusMethod::validate_dataset(const Dataset& dataset) const {
  using enum Metric;
  constexpr std::array kUnscaledMetrics{euclidean, manhattan, chebyshev, minkowski};
  // Fewer points can be aligned with an axis by chance.
  constexpr size_t kMinPointCount = 10;
  if (get_preprocessing_options().scale != ScalingMode::automatic || dataset.input.size() < kMinPointCount ||
      std::ranges::count(kUnscaledMetrics, get_preprocessing_options().metric) == 0) {
    return;
  }
  // The features beside a geometry have explicit weights.
  if (std::ranges::any_of(dataset.encoding.get_features(), is_spatial, &Feature::format)) return;
  const Buffer<double> stddevs = compute_scaled_stddevs(dataset);
  if (std::ranges::count_if(stddevs, [](double stddev) { return stddev > 0; }) < 2) return;
  const size_t max_index = std::ranges::max_element(stddevs) - stddevs.begin();
  double relative_variance_sum = 0;
  for (const double stddev : stddevs) relative_variance_sum += std::pow(stddev / stddevs[max_index], 2);
  if (1 / relative_variance_sum <= 0.999) return;
  throw Error(ErrorCode::invalid_parameter,
              concat("cluster.", get_name(), " requires an explicit \"scale\" for these features"),
              concat("Use scale => 'standard' to specify ", format_quoted(get_parameter_name()),
                     " in standard deviations, or scale => 'none' to specify it in the units of the data."),
              concat("Feature ", format_quoted(dataset.encoding.get_active_feature(max_index).name),
                     " accounts for more than 99.9% of the variance."));
}

// A search without a projection would copy the points as doubles, and the selection of eps requires those.
bool RadiusMethod::accepts_compact_points(InputView points) const {
  return points.is_compact() && (eps_ || !has_noise_) &&
         (BitVectors::can_pack(points) ||
          is_projection_faster(points, points.space.to_reduced_radius(eps_.value_or(0))));
}

FitResult RadiusMethod::make_fit_result(const Dataset& dataset, DbscanRun run) const {
  const InputView points = dataset.input;
  std::unique_ptr<FittedState> state;
  if (points.is_precomputed() || !dataset.requires_predictions) {
    state = make_placeholder_state(run.result.cluster_count);
  } else if (points.is_compact()) {
    state =
        std::make_unique<DbscanState>(points.select_subset(make_index_range(points.size())), run, has_noise_);
  } else {
    state = std::make_unique<DbscanState>(points.get_dense(), run, has_noise_);
  }
  return {.state = std::move(state),
          .labels = std::move(run.result.labels),
          .objective = std::nan(""),
          .distances = std::move(run.result.distances),
          .is_core = std::move(run.result.is_core)};
}

std::unique_ptr<FittedState> RadiusMethod::load(JsonView saved, const Encoding& encoding) const {
  return std::make_unique<DbscanState>(saved, encoding.get_space(),
                                       saved["count"].get_integer(0, limits::kMaxClusterNumber), has_noise_);
}

}  // namespace pgc::density
