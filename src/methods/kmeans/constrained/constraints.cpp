#include "methods/kmeans/constrained/constraints.h"

#include "methods/kmeans/constrained/radius_constrained.h"
#include "methods/kmeans/constrained/size_constrained.h"
#include "methods/kmeans/kmeans_state.h"

namespace pgc::kmeans {
namespace {

LloydOptions make_lloyd_options(const Method& method, double default_tolerance) {
  // Ties can reassign points indefinitely without a gain.
  constexpr double kMinTolerance = 1e-12;
  const IterationOptions& options = method.get_iteration_options();
  return {.max_iterations = options.max_iterations.value_or(kDefaultMaxIterations),
          .tolerance = std::max(kMinTolerance, options.tolerance.value_or(default_tolerance))};
}

bool is_within_bounds(const Points& points, const FitResult& fit, const SizeBounds& bounds) {
  const Buffer<double> sizes =
      parallel_sums(points.size(), 4, fit.centers.row_count(), [&](IndexRange block, double* sums) {
        for (size_t i = block.begin; i < block.end; ++i) sums[fit.labels[i]] += points.weights[i];
      });
  return std::ranges::all_of(sizes, [&](double size) { return bounds.compute_violation(size) == 0; });
}

Error make_search_error(std::span<const double> sizes, const SizeBounds& bounds,
                        const WeightSummary& summary) {
  const auto [min_size, max_size] = std::ranges::minmax(sizes);
  return {ErrorCode::data_exception,
          concat("could not find ", format_count(sizes.size(), "cluster"), " with weights from ",
                 bounds.lower, " to ", bounds.upper),
          "Widen the range of sizes, or change \"k\".",
          concat("The closest result has weights from ", min_size, " to ", max_size, ". The total weight is ",
                 summary.total, ", and the largest indivisible weight is ", summary.max, ". ",
                 kIndivisibleRowsDetail, " Each cluster must be a convex region.")};
}

}  // namespace

KMeansConstraints::KMeansConstraints(OptionReader& options, const Method& method)
    : method_(method), sizes_(options), max_radius_(options.read_number_above("max_radius", 0)) {
  if (const std::optional<size_t> k = method.get_k()) sizes_.validate_shares(*k);
  if (!max_radius_) return;
  if (sizes_.is_specified()) {
    throw Error(ErrorCode::feature_not_supported, "cannot use \"max_radius\" with size constraints",
                "Cluster by \"max_radius\" first, and then by size with that cluster as \"group_by\".");
  }
  if (method.get_preprocessing_options().may_reduce()) {
    throw Error(ErrorCode::feature_not_supported, "cannot use \"max_radius\" with \"reduction\"",
                "Omit \"reduction\".", "A reduction does not preserve distances.");
  }
}

MethodCapabilities KMeansConstraints::read_capabilities(OptionReader& options) {
  const bool has_radius = options.find_option("max_radius").has_value();
  return {
      .input_requirements = {.requires_input_units = has_radius, .requires_constant_features = has_radius},
      .selects_k = has_radius};
}

std::optional<std::string> KMeansConstraints::find_violation(std::span<const double> sizes,
                                                             double max_distance) const {
  if (!max_radius_) return sizes_.find_violation(sizes);
  if (max_distance <= *max_radius_ * (1 + 1e-12)) return std::nullopt;
  return concat("a row at distance ", max_distance, " violates \"max_radius\" of ", *max_radius_);
}

FitResult KMeansConstraints::fit(const Points& points, const FitContext& context, bool has_local_search,
                                 const UnconstrainedFit& fit_unconstrained) const {
  if (max_radius_) return fit_within_radius(points, context, *max_radius_, fit_unconstrained);
  const WeightSummary summary(points.weights);
  if (method_.get_k()) return fit_within_sizes(points, summary, context, has_local_search, fit_unconstrained);

  // An omitted k is the feasible one nearest to `context.k`. If whole points do not fit, the following
  // attempts move toward the middle of the range, where the bounds leave more slack.
  constexpr size_t kMaxAttemptCount = 4;
  const IndexRange counts = sizes_.compute_feasible_counts(summary, points.size());
  size_t k = std::clamp(context.k, counts.begin, counts.end - 1);
  const bool is_ascending = k - counts.begin < counts.end - 1 - k;
  for (size_t attempt = 1;; ++attempt) {
    try {
      const FitContext attempt_context{context.dataset, k, context.seed,
                                       k == context.k ? context.start : nullptr};
      return fit_within_sizes(points, summary, attempt_context, has_local_search, fit_unconstrained);
    } catch (const Error& error) {
      const size_t step = 1 + attempt * k / 16;
      const size_t next_k =
          is_ascending ? std::min(k + step, counts.end - 1) : std::max(k - step, counts.begin);
      if (error.get_code() != ErrorCode::data_exception || attempt == kMaxAttemptCount || next_k == k) throw;
      k = next_k;
    }
  }
}

FitResult KMeansConstraints::fit_within_sizes(const Points& points, const WeightSummary& summary,
                                              const FitContext& context, bool has_local_search,
                                              const UnconstrainedFit& fit_unconstrained) const {
  const SizeBounds bounds = sizes_.compute_bounds(summary);
  Matrix centers;
  if (context.start != nullptr && context.k <= points.size()) {
    centers = make_centers_from_points(points.space, *context.start);
  } else {
    sizes_.require_feasible(points.weights, summary, std::min(context.k, points.size()));
    FitResult unconstrained = fit_unconstrained(context.k);
    if (is_within_bounds(points, unconstrained, bounds)) return unconstrained;
    centers = std::move(unconstrained.centers);
  }
  sizes_.require_feasible(points.weights, summary, centers.row_count());

  // An iteration costs several times as much as one without constraints, so a fit stops earlier.
  constexpr size_t kMaxFullyConvergedSize = 5000;
  constexpr double kSizeTolerance = 1e-5;
  LloydOptions options =
      make_lloyd_options(method_, points.size() <= kMaxFullyConvergedSize ? 0 : kSizeTolerance);
  const SizeSearch search = context.start != nullptr || options.max_iterations == 0 ? SizeSearch::none
                            : has_local_search ? SizeSearch::multi_start
                                               : SizeSearch::single_start;
  options.use_over_relaxation = search == SizeSearch::multi_start;
  SplitMix64 random(context.seed);
  auto [labeling, lloyd] = fit_size_constrained(points, summary, bounds, centers, search, options, random);
  if (labeling.violation > 0) throw make_search_error(labeling.sizes, bounds, summary);
  return {.state = std::make_unique<KMeansState>(labeling.model.centers, points.space, labeling.model.prices),
          .labels = std::move(labeling.labels),
          .centers = labeling.model.centers,
          .objective = labeling.objective / points.space.divisor,
          .iterations = lloyd.iteration_count,
          .converged = lloyd.converged};
}

FitResult KMeansConstraints::fit_within_radius(const Points& points, const FitContext& context,
                                               double max_radius,
                                               const UnconstrainedFit& fit_unconstrained) const {
  // Most centers are held by the radius, so later iterations gain little.
  constexpr double kRadiusTolerance = 1e-3;
  if (!points.space.categories.empty()) {
    throw Error(
        ErrorCode::feature_not_supported,
        concat("cannot use \"max_radius\" with categorical feature ",
               format_quoted(context.dataset.encoding.get_active_feature(points.space.numeric_dims).name)),
        "Exclude the feature, or use it as \"group_by\".");
  }
  const double max_squared_radius = points.space.to_reduced_radius(max_radius);
  const LloydOptions options = make_lloyd_options(method_, kRadiusTolerance);
  if (context.start != nullptr)
    return fit_radius_constrained(points, max_squared_radius, *context.start, context.start_labels, true,
                                  options);

  FitResult unconstrained = fit_unconstrained(std::max<size_t>(1, context.k));
  const double violation_count = parallel_sum(points.size(), 16 + points.dims(), [&](size_t i) {
    const double* center = unconstrained.centers[unconstrained.labels[i]];
    return compute_squared_distance(points[i], center, points.dims()) > max_squared_radius ? 1.0 : 0.0;
  });
  if (violation_count == 0) return unconstrained;
  return fit_radius_constrained(points, max_squared_radius, std::move(unconstrained.centers),
                                unconstrained.labels, false, options);
}

}  // namespace pgc::kmeans
