#include "methods/soft/soft_method.h"

#include "methods/soft/expectation_step.h"
#include "methods/soft/kernels/tile.h"
#include "preprocessing/coreset.h"

namespace pgc::soft {
namespace {

// The eigendecomposition of a covariance cannot be interrupted, and takes tens of milliseconds at this size.
constexpr size_t kMaxFullCovarianceDims = 256;
// Ratio of the sizes of consecutive samples.
constexpr size_t kSampleGrowthFactor = 8;
constexpr OptimizationOptions kRefinementOptions{.max_iterations = 200, .tolerance = 1e-6};

const SoftState& as_soft_state(const FittedState& state) { return static_cast<const SoftState&>(state); }

// `model` is the iterate that produced `statistics`, or the next one.
FitResult make_soft_fit_result(SoftState::Pointer model, const SufficientStatistics& statistics,
                               const Encoding& encoding) {
  FitResult fit;
  fit.centers = model->get_parameters().centers;
  fit.objective = statistics.get_objective();

  model->add_statistics(statistics, encoding, fit);
  fit.state = std::move(model);
  return fit;
}

}  // namespace

FeatureLayout SoftMethod::make_layout(const MetricSpace& space, size_t count_dims) const {
  if (get_covariance_form() == CovarianceForm::full && space.numeric_dims > kMaxFullCovarianceDims) {
    throw Error(ErrorCode::limit_exceeded,
                concat("too many numeric features for a full covariance matrix: ", space.numeric_dims),
                "Use fewer features, cluster.fcm, or cluster.em with covariance => 'diagonal'.",
                concat("The maximum is ", kMaxFullCovarianceDims, "."));
  }
  FeatureLayout layout(space, get_covariance_form(), count_dims);
  layout.has_missing_values = preprocessing_options_.missing == MissingPolicy::marginalize;
  return layout;
}

OptimizationOptions SoftMethod::get_default_optimization_options(const Points& points) const {
  // With more points, a tight tolerance is expensive and far below the sampling error.
  constexpr size_t kMaxSmallPointCount = 50'000;
  // The same holds for fewer points with large covariances.
  constexpr size_t kMaxSmallProductCount = 30'000'000;
  const bool is_small =
      points.size() <= kMaxSmallPointCount &&
      (get_covariance_form() != CovarianceForm::full ||
       points.size() * make_layout(points.space).get_second_moment_count() <= kMaxSmallProductCount);
  const double large_input_tolerance = get_covariance_form() == CovarianceForm::spherical ? 1e-7 : 1e-6;
  return {.max_iterations = 1000, .tolerance = is_small ? 1e-10 : large_input_tolerance};
}

bool SoftMethod::is_better(const FitResult& a, const FitResult& b) const {
  return as_soft_state(*a.state).get_penalized_loss() < as_soft_state(*b.state).get_penalized_loss();
}

size_t SoftMethod::estimate_bytes(InputView input, size_t k) const {
  const Points& points = input.get_dense();
  // The SQUAREM loop holds five models, each with its covariances in two or three representations.
  constexpr size_t kParameterCopyCount = 16;
  const FeatureLayout layout = make_layout(points.space);
  const size_t values_per_cluster =
      layout.get_numeric_dims() + layout.get_covariance_size() + layout.get_slot_count();
  validate_center_count(k, values_per_cluster);
  const size_t search_point_count =
      get_iteration_options().start ? 0 : std::min(points.size(), 2 * get_search_sample_size(layout, k));
  return points.size() * sizeof(double) +
         (3 * search_point_count * (points.dims() + 4) + kParameterCopyCount * k * values_per_cluster) *
             sizeof(double) +
         estimate_expectation_bytes(layout, points.size(), k);
}

SoftState::Pointer SoftMethod::initialize_state(const Points& points, const FitContext& context) const {
  const Encoding& encoding = context.dataset.encoding;
  const size_t sample_size = get_search_sample_size(make_layout(points.space), context.k);
  if (context.start != nullptr && get_covariance_form() == CovarianceForm::spherical)
    return create_state_factory(encoding, points, points)(
        {make_parameters_from_points(*context.start, points.space)}, points);

  SplitMix64 random(context.seed);
  std::optional<Points> refinement_sample;
  std::optional<Points> search_sample;
  if (points.size() > 6 * kSampleGrowthFactor * sample_size)
    refinement_sample = sample_coreset(points, kSampleGrowthFactor * sample_size, random);
  if (points.size() > 2 * sample_size)
    search_sample = sample_coreset(refinement_sample ? *refinement_sample : points, sample_size, random);
  const Points& sample = search_sample ? *search_sample : points;
  const StateFactory create_state = create_state_factory(encoding, sample, points);
  if (context.start != nullptr)
    return create_state(
        {make_parameters_from_points(*context.start, points.space), Buffer<int32_t>(context.start_labels)},
        points);

  SoftState::Pointer model =
      search_candidates(sample, make_layout(sample.space), context.k, context.seed, create_state);
  if (refinement_sample)
    model = run_alternating_optimization(smooth_frequencies(std::move(model)), *refinement_sample,
                                         kRefinementOptions)
                .model;
  return search_sample ? smooth_frequencies(std::move(model)) : std::move(model);
}

FitResult SoftMethod::fit(InputView input, const FitContext& context) const {
  const Points& points = input.get_dense();
  SoftState::Pointer initial_state = initialize_state(points, context);
  const IterationOptions& specified = get_iteration_options();
  const OptimizationOptions defaults = get_default_optimization_options(points);
  ProgressPhase phase("iterating");
  // A user who specifies start or max_iterations expects the published iteration, without extrapolation.
  OptimizationResult result = run_alternating_optimization(
      std::move(initial_state), points,
      {specified.max_iterations.value_or(defaults.max_iterations),
       specified.tolerance.value_or(defaults.tolerance), !specified.start && !specified.max_iterations},
      &phase);
  Buffer<int32_t> labels(points.size());
  const Buffer<double> sums = run_expectation_step(
      *result.model, points, {.with_moments = false, .for_report = true, .labels = labels.data()});
  const SufficientStatistics statistics(result.model->get_layout(), sums);
  result.model->set_penalized_loss(result.model->compute_loss(statistics) +
                                   result.model->compute_penalty(points.size()));
  FitResult fit = make_soft_fit_result(std::move(result.model), statistics, context.dataset.encoding);
  fit.labels = std::move(labels);
  fit.iterations = result.iterations;
  fit.converged = result.converged;
  return fit;
}

size_t SoftMethod::get_statistics_size(const FittedState& current) const {
  return SufficientStatistics::get_value_count(as_soft_state(current).get_layout(),
                                               current.get_component_count());
}

void SoftMethod::accumulate_statistics(const FittedState& current, const Points& points,
                                       std::span<const int32_t> /*labels*/, ReproducibleSums& summary) const {
  if (points.size() == 0) return;
  Tile tile(as_soft_state(current), points.size(), Tile::Mode::fitting);
  for (size_t first = 0; first < points.size(); first += tile.get_capacity())
    tile.add_row_terms(points, {first, std::min(points.size(), first + tile.get_capacity())}, summary);
}

FitResult SoftMethod::update_state(const FittedState& current, std::span<const double> sums,
                                   const Encoding& encoding) const {
  const SoftState& model = as_soft_state(current);
  const SufficientStatistics statistics(model.get_layout(), sums);
  return make_soft_fit_result(model.with_parameters(model.update_parameters(statistics)), statistics,
                              encoding);
}

void SoftMethod::validate_state(const FittedState& updated) const {
  const SoftState& state = as_soft_state(updated);
  validate_parameters(state.get_parameters(), state.get_sizes_key());
}

}  // namespace pgc::soft
