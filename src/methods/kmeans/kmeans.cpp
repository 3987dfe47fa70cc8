// cluster.kmeans: k-means by Lloyd's algorithm (1982), Hartigan's method or an exact solver. Parameters: k,
// init, algorithm, start, seed, restarts, max_iterations, tolerance, and those of constrained/constraints.h.
#include <array>

#include "methods/kmeans/breathing_search.h"
#include "methods/kmeans/constrained/constraints.h"
#include "methods/kmeans/criteria/criterion.h"
#include "methods/kmeans/exact/exact.h"
#include "methods/kmeans/hartigan.h"
#include "methods/kmeans/initialization.h"
#include "methods/kmeans/kmeans_state.h"
#include "methods/kmeans/wide/wide_kmeans.h"
#include "methods/registry.h"
#include "runtime/parallel.h"

namespace pgc::kmeans {
namespace {

enum class Init { automatic, breathing, plus_plus, random };
constexpr std::array<std::string_view, 4> kInitNames{"auto", "breathing", "kmeans++", "random"};
enum class Algorithm { automatic, lloyd, hartigan, exact };
constexpr std::array<std::string_view, 4> kAlgorithmNames{"auto", "lloyd", "hartigan", "exact"};

// Up to this point count, a fit runs until no point is reassigned. Above it, the last iterations barely lower
// the objective.
constexpr size_t kMaxSmallInputSize = 50'000;
constexpr double kLargeInputTolerance = 1e-6;

class KMeans : public Method {
 public:
  explicit KMeans(OptionReader& options)
      : Method(options, KMeansConstraints::read_capabilities(options)),
        init_(options.read_enum<Init>("init", kInitNames)),
        algorithm_(options.read_enum<Algorithm>("algorithm", kAlgorithmNames)),
        constraints_(options, *this),
        distributed_lloyd_(algorithm_ == Algorithm::automatic && !get_iteration_options().start) {
    using enum Metric;
    require_metric("k-means",
                   {euclidean, manhattan, mahalanobis, cosine, correlation, haversine, gower, hamming});
    if (requires_numeric_euclidean()) require_metric(format_algorithm_name(), {euclidean, mahalanobis});
    if (get_iteration_options().start && init_ != Init::automatic) {
      throw Error(ErrorCode::invalid_parameter, "cannot specify both \"start\" and \"init\"",
                  "Specify only one of the two options.");
    }
    if (algorithm_ == Algorithm::exact && (get_iteration_options().start || init_ != Init::automatic)) {
      throw Error(ErrorCode::invalid_parameter, "cannot use \"start\" or \"init\" with algorithm 'exact'",
                  "Omit \"start\" and \"init\".");
    }
    if (constraints_.is_specified()) validate_constrained_options();
    if (algorithm_ == Algorithm::exact) capabilities_.can_warm_start = false;
    if (!has_local_search()) capabilities_.default_restarts = 10;
    capabilities_.accepts_must_link = true;
    if (MetricSpace{.metric = get_preprocessing_options().metric}.get_norm() != Norm::euclidean)
      capabilities_.center_statistic = CenterStatistic::median;
  }

  const ClusterConstraints* get_cluster_constraints() const override {
    return constraints_.is_specified() ? &constraints_ : nullptr;
  }

  bool is_better(const FitResult& a, const FitResult& b) const override {
    if (constraints_.get_max_radius() && a.centers.row_count() != b.centers.row_count())
      return a.centers.row_count() < b.centers.row_count();
    return a.objective < b.objective;
  }

  const DistributedIteration* get_distributed_iteration() const override {
    if (constraints_.is_specified()) return nullptr;
    const MetricSpace space{.metric = get_preprocessing_options().metric};
    return space.get_norm() == Norm::euclidean && !requires_numeric_euclidean() ? &distributed_lloyd_
                                                                                : nullptr;
  }

  bool accepts_compact_points(InputView points) const override {
    return uses_wide_search(points, get_k().value_or(1)) && !refines_wide_search() &&
           !constraints_.is_specified();
  }

  size_t estimate_bytes(InputView points, size_t k) const override {
    // Under "max_radius", an omitted k is 0.
    k = std::max<size_t>(k, 1);
    if (uses_wide_search(points, k) && !refines_wide_search()) return estimate_wide_bytes(points, k);
    const size_t initialization_bytes = get_iteration_options().start ? 0
                                        : can_solve_1d(points, k)     ? points.size() * kSolve1dBytesPerPoint
                                        : has_local_search()
                                            ? estimate_breathing_bytes(points.size(), k, points.space)
                                            : KMeansPlusPlus::estimate_bytes(points.size());
    return initialization_bytes + estimate_partition_bytes(points.size(), k, points.space);
  }

  FitResult fit(InputView input, const FitContext& context) const override {
    if (!constraints_.is_specified()) return fit_unconstrained(input, context);
    return constraints_.fit(input.get_dense(), context, has_local_search(), [&](size_t k) {
      return fit_unconstrained(input, {context.dataset, k, context.seed});
    });
  }

  FitResult fit_unconstrained(InputView input, const FitContext& context) const {
    if (requires_numeric_euclidean() && !is_numeric_euclidean(input.space)) {
      throw Error(ErrorCode::invalid_parameter,
                  concat("cannot use ", format_algorithm_name(), " with categorical features"),
                  "Use the default algorithm.");
    }
    validate_center_count(std::min(context.k, input.size()), get_one_hot_dims(input.space));
    std::optional<FitResult> wide_fit;
    if (context.start == nullptr && uses_wide_search(input, context.k)) {
      SplitMix64 random(context.seed);
      wide_fit = run_wide_kmeans(input, context.k, random);
    } else if (uses_wide_search(input, context.k) && !refines_wide_search()) {
      wide_fit = refine_wide_centers(input, *context.start);
    }
    if (wide_fit && !refines_wide_search()) return std::move(*wide_fit);
    const Points widened =
        input.is_compact() ? input.select_subset(make_index_range(input.size())) : Points();
    const Points& points = input.is_compact() ? widened : input.get_dense();
    const std::unique_ptr<AssignmentBackend> backend = create_backend(points);
    const std::unique_ptr<Partition> partition =
        backend->create_partition(wide_fit ? wide_fit->centers : initialize_centers(*backend, context));
    const bool has_center_per_point = context.start == nullptr && points.size() <= context.k;
    return make_fit_result(*partition,
                           has_center_per_point
                               ? LloydResult{.objective = partition->compute_objective(), .converged = true}
                               : refine_partition(*partition));
  }

  std::unique_ptr<FittedState> load(JsonView saved, const Encoding& encoding) const override {
    return load_kmeans_state(saved, encoding.get_space());
  }

 private:
  void validate_constrained_options() const {
    using enum Metric;
    require_metric(constraints_.get_description(), {euclidean, mahalanobis, cosine, correlation, haversine});
    if (!requires_numeric_euclidean()) return;
    throw Error(ErrorCode::invalid_parameter,
                concat("cannot use ", constraints_.get_description(), " with ", format_algorithm_name()),
                "Use the default algorithm.");
  }

  bool requires_numeric_euclidean() const {
    return algorithm_ == Algorithm::hartigan || algorithm_ == Algorithm::exact;
  }
  std::string format_algorithm_name() const {
    return concat("algorithm '", get_enum_name(algorithm_, kAlgorithmNames), "'");
  }

  bool has_local_search() const { return init_ == Init::automatic || init_ == Init::breathing; }
  bool is_fully_automatic() const {
    return algorithm_ == Algorithm::automatic && has_local_search() && !get_iteration_options().start;
  }

  bool uses_wide_search(InputView points, size_t k) const {
    return init_ == Init::automatic && algorithm_ != Algorithm::exact && is_wide_job(points, k);
  }
  // The options of the iteration apply to a refinement that starts from the search's centers, or from the
  // given ones.
  bool refines_wide_search() const {
    return algorithm_ != Algorithm::automatic || get_iteration_options().max_iterations ||
           get_iteration_options().tolerance;
  }

  bool can_solve_1d(InputView points, size_t k) const {
    // Up to this value of point count times k, solve_1d() is no slower than run_breathing_kmeans().
    constexpr size_t kMaxAutomatic1dCost = 200'000;
    return points.dims() == 1 && is_numeric_euclidean(points.space) &&
           (algorithm_ == Algorithm::exact ||
            (is_fully_automatic() && points.size() * k <= kMaxAutomatic1dCost));
  }

  Matrix initialize_centers(const AssignmentBackend& backend, const FitContext& context) const {
    const Points& points = backend.get_points();
    const size_t k = context.k;
    if (context.start != nullptr) return make_centers_from_points(points.space, *context.start);
    if (points.size() <= k) return make_centers_from_points(points.space, points.coords);
    if (can_solve_1d(points, k)) return solve_1d(points, k);

    SplitMix64 random(context.seed);
    if (init_ == Init::random) return sample_random_centers(points, k, random);
    if (init_ == Init::plus_plus) return KMeansPlusPlus(backend, k).select_centers(k, random);
    if (init_ == Init::breathing) return run_breathing_kmeans(backend, k, random);
    if (algorithm_ != Algorithm::exact || k == 1) return run_default_search(backend, k, random);

    if (points.size() > kMaxExactPoints) {
      throw Error(ErrorCode::limit_exceeded,
                  concat("too many distinct rows for algorithm 'exact': ", points.size()),
                  "Use the default algorithm, or a single feature.",
                  concat("The maximum is ", kMaxExactPoints, " for data with more than one dimension."));
    }
    return solve_exact(points, k,
                       backend.create_partition(run_breathing_kmeans(backend, k, random))->release_labels());
  }

  LloydResult refine_partition(Partition& partition) const {
    const bool is_small = partition.get_points().size() <= kMaxSmallInputSize;
    const bool requires_full_convergence = is_small || algorithm_ == Algorithm::hartigan;
    const LloydOptions options{
        .max_iterations = get_iteration_options().max_iterations.value_or(kDefaultMaxIterations),
        .tolerance =
            get_iteration_options().tolerance.value_or(requires_full_convergence ? 0 : kLargeInputTolerance),
        .use_over_relaxation =
            !is_small && is_fully_automatic() && has_means_as_centers(partition.get_points().space)};
    const bool use_hartigan =
        algorithm_ == Algorithm::hartigan ||
        (is_fully_automatic() && is_small && is_numeric_euclidean(partition.get_points().space));
    return use_hartigan ? run_hartigan(partition, options) : run_lloyd(partition, options);
  }

  Init init_;
  Algorithm algorithm_;
  KMeansConstraints constraints_;
  DistributedLloyd distributed_lloyd_;
};

std::unique_ptr<Method> create_kmeans(OptionReader& options) {
  std::unique_ptr<Method> method = create_criterion_method(options);
  return method != nullptr ? std::move(method) : create_method<KMeans>(options);
}

const MethodRegistration kKMeansRegistration("kmeans", create_kmeans);

}  // namespace

}  // namespace pgc::kmeans
