#include "pipeline/choose_method/choose_method.h"

#include <cmath>

#include "pipeline/choose_method/community_selection.h"
#include "pipeline/choose_method/shape_selection.h"
#include "pipeline/fit_extension.h"
#include "pipeline/restarts.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

// The probability that two observations have the same value in dimension `dim`.
double compute_tie_probability(const Observations& observations, size_t dim) {
  Buffer<double> values(observations.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = observations[i][dim];
  std::ranges::sort(values);
  size_t tie_count = 0;
  for (size_t i = 1, run_length = 0; i < values.size(); ++i) {
    run_length = values[i] == values[i - 1] ? run_length + 1 : 0;
    tie_count += run_length;
  }
  return 2 * static_cast<double>(tie_count) / static_cast<double>(values.size() * (values.size() - 1));
}

// Each value of a category, a flag or a small count would be a cluster of the neighbor graph.
std::optional<size_t> find_discrete_dimension(const Observations& observations, const Dataset& dataset) {
  constexpr double kMinTieProbability = 0.125;
  const MetricSpace& space = observations.points.space;
  if (!space.categories.empty()) return space.numeric_dims;
  for (size_t dim = 0; dim < space.numeric_dims; ++dim) {
    check_for_interrupts();
    if (dataset.ranges[dim].get_length() > 0 &&
        compute_tie_probability(observations, dim) > kMinTieProbability)
      return dim;
  }
  return std::nullopt;
}

// Unlike a wide table of measures and flags.
bool is_embedding(const SelectionProblem& problem) {
  constexpr size_t kMinDims = 32;
  const auto flag_count =
      static_cast<size_t>(std::ranges::count(problem.dataset.moments, true, &Moments::is_binary));
  return problem.points.dims() >= kMinDims && problem.points.space.categories.empty() &&
         10 * flag_count <= problem.points.dims() && !problem.points.has_missing_values();
}

// Whether `point_count` points suffice to compare partitions by their neighbor graph.
bool has_enough_points(const SelectionProblem& problem, size_t point_count) {
  constexpr size_t kMinPointCount = 24;
  constexpr size_t kMinPointsPerCluster = 4;
  constexpr size_t kMaxK = 256;
  const size_t k = problem.k.value_or(2);
  return k >= 2 && k <= kMaxK && point_count >= std::max(kMinPointCount, kMinPointsPerCluster * k);
}

// A clause that says why only a centroid method is eligible, or an empty string.
std::string find_centroid_reason(const SelectionProblem& problem, const Observations& observations) {
  if (problem.points.dims() == 1) return "the clusters of one feature are intervals";
  if (problem.points.has_missing_values()) return "centers suit rows with missing values";
  const std::optional<size_t> dim = find_discrete_dimension(observations, problem.dataset);
  if (!dim) return {};
  return concat("centers suit a discrete feature such as ",
                format_quoted(problem.dataset.encoding.get_active_feature(*dim).name));
}

void select_by_centroid_reason(const SelectionProblem& problem, std::string_view reason,
                               MethodSelection& selection) {
  select_centroid_candidate(problem, selection);
  if (problem.k) selection.separation = classify_separation(selection.get_best().separation);
  selection.reason = problem.k ? std::string(reason) : concat(reason, "; ", selection.reason);
}

// If `scores_ineligible`, compares the candidates even if only one is eligible.
MethodSelection select_method(const SelectionProblem& problem, bool scores_ineligible) {
  constexpr size_t kObservationCount = 4096;
  const ProgressPhase phase("comparing methods");
  if (is_embedding(problem) && has_enough_points(problem, problem.points.size()))
    return select_community_candidate(problem);
  const Observations observations =
      draw_complete_observations(problem.points, problem.dataset.encoding, kObservationCount);
  MethodSelection selection;
  if (problem.points.dims() == 0 || !has_enough_points(problem, observations.points.size())) {
    select_by_centroid_reason(
        problem, "there are too few distinct rows per cluster, or clusters, to compare methods", selection);
    return selection;
  }
  const std::string centroid_reason = find_centroid_reason(problem, observations);
  if (centroid_reason.empty() || scores_ineligible)
    selection = compare_shape_candidates(problem, observations);
  if (centroid_reason.empty()) {
    select_shape_candidate(problem, observations, selection);
  } else {
    select_by_centroid_reason(problem, centroid_reason, selection);
  }
  return selection;
}

// As in cluster.choose_k, outliers take no part in a fit whose k is selected.
class ProblemBuilder {
 public:
  ProblemBuilder(const Method& method, const Dataset& dataset) : method_(method), dataset_(dataset) {
    if (!method.get_k()) inliers_.emplace(dataset);
  }

  // The result must not outlive this object.
  SelectionProblem get_problem() const {
    return {method_.get_preprocessing_options(), dataset_,
            (inliers_ ? inliers_->get_points() : dataset_.input.get_view()).get_dense(),
            inliers_ ? &*inliers_ : nullptr, method_.get_k()};
  }

 private:
  const Method& method_;
  const Dataset& dataset_;
  std::optional<Inliers> inliers_;
};

// A method that stores rows keeps its fit of the sample. That partition is the one that was evaluated, and
// the size of its model does not grow with the table.
FitResult fit_best_candidate(const SelectionProblem& problem, MethodSelection& selection) {
  Candidate& best = selection.candidates[selection.best_index];
  const std::unique_ptr<Method> method = best.method.create_method(problem.options);
  const size_t k = best.method.has_k() ? problem.k.value_or(best.get_k()) : 0;
  if (best.method.has_centers()) {
    selection.sample.reset();
    return fit_with_restarts(*method, problem.dataset, problem.points, k);
  }
  const auto& [sample, point_indices] = selection.sample.value();
  const GraphPartitioner* partitioner = method->get_graph_partitioner();
  FitResult fit = partitioner != nullptr
                      ? partitioner->make_fit_result(sample.input, std::move(best.partition), sample)
                      : fit_with_restarts(*method, sample, sample.input, k);
  if (point_indices.size() < problem.points.size()) {
    extend_fit(problem.points, point_indices, fit);
    fit.centers = {};
    fit.statistics.details.set("approximate", true);
  }
  return fit;
}

void add_outlier_notice(const SelectionProblem& problem, std::vector<Message>& notices) {
  std::optional<Message> notice = problem.inliers != nullptr ? problem.inliers->make_notice() : std::nullopt;
  if (notice && !std::ranges::contains(notices, notice->hint, &Message::hint))
    notices.push_back(std::move(*notice));
}

}  // namespace

MethodSelection evaluate_methods(const Method& method, const Dataset& dataset) {
  const ProblemBuilder builder(method, dataset);
  MethodSelection selection = select_method(builder.get_problem(), /*scores_ineligible=*/true);
  add_outlier_notice(builder.get_problem(), selection.notices);
  std::vector<Candidate> ranked = std::exchange(selection.candidates, {});
  std::swap(ranked.front(), ranked[std::exchange(selection.best_index, 0)]);
  std::ranges::stable_sort(std::span(ranked).subspan(1), {}, [&](const Candidate& candidate) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return std::fmin(method.get_k() ? candidate.cut.normalized_cut : -candidate.separation.information,
                     kInfinity);
  });
  for (Candidate& candidate : ranked) {
    if (!std::ranges::contains(selection.candidates, candidate.method, &Candidate::method))
      selection.candidates.push_back(std::move(candidate));
  }
  return selection;
}

FitResult fit_selected_method(const Method& method, const Dataset& dataset) {
  const ProblemBuilder builder(method, dataset);
  const SelectionProblem problem = builder.get_problem();
  MethodSelection selection = select_method(problem, /*scores_ineligible=*/false);
  FitResult fit = fit_best_candidate(problem, selection);
  const CandidateMethod best_method = selection.get_best().method;
  if (problem.inliers != nullptr) {
    problem.inliers->label_outliers(fit);
    if (best_method.has_k()) fit.statistics.selected_parameter = SelectedParameter::k;
  }
  fit.selected_method = best_method.make_overrides();
  fit.masking_dims = std::move(selection.masking_dims);
  fit.notices.append_range(selection.notices);
  add_outlier_notice(problem, fit.notices);
  return fit;
}

}  // namespace pgc
