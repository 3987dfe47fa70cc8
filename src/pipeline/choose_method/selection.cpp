#include "pipeline/choose_method/selection.h"

#include "runtime/parallel.h"

namespace pgc {

CandidateSample make_candidate_sample(const SelectionProblem& problem, Points sample,
                                      Buffer<uint32_t> point_indices) {
  const auto sum_weights = [](const Points& points) {
    return parallel_sum(points.size(), 1, [&](size_t i) { return points.weights[i]; });
  };
  const Dataset& dataset = problem.dataset;
  size_t row_count = dataset.row_count;
  if (sample.size() == problem.points.size()) {
    sample.weights = problem.points.weights;
  } else {
    const double sample_weight = sum_weights(sample);
    const double total_weight = sum_weights(problem.points);
    for (double& weight : sample.weights) weight = weight / sample_weight * total_weight;
    row_count = sample.size();
  }
  const bool is_complete = sample.size() == dataset.input.size();
  return {{.encoding = dataset.encoding,
           .input = std::move(sample),
           .row_to_point = {},
           .ranges = dataset.ranges,
           .moments = dataset.moments,
           .input_moments = dataset.input_moments,
           .significand_bits = dataset.significand_bits,
           .row_count = row_count,
           .is_umap_embedding = dataset.is_umap_embedding,
           .requires_predictions = dataset.requires_predictions || !is_complete},
          std::move(point_indices)};
}

SeparationLevel classify_separation(const SeparationScores& scores) {
  // The best cuts of data without clusters score about 0.
  constexpr double kMinInformation = 0.08;
  constexpr double kHighSeparation = 0.8;
  if (!(scores.information > kMinInformation)) return SeparationLevel::none;
  return scores.separation >= kHighSeparation ? SeparationLevel::separated : SeparationLevel::overlapping;
}

void select_candidate(CandidateMethod method, size_t k, MethodSelection& selection) {
  std::vector<Candidate>& candidates = selection.candidates;
  const auto found = std::ranges::find_if(candidates, [&](const Candidate& candidate) {
    return candidate.method == method && candidate.get_k() == k;
  });
  selection.best_index = found - candidates.begin();
  if (found == candidates.end()) candidates.push_back({method, {.labels = {}, .cluster_count = k}});
}

void select_centroid_candidate(const SelectionProblem& problem, MethodSelection& selection) {
  const CandidateMethod method = select_centroid_method(problem.options);
  if (problem.k) return select_candidate(method, *problem.k, selection);
  KSelection k_selection =
      choose_k(*method.create_method(problem.options), problem.dataset, *problem.inliers);
  select_candidate(method, k_selection.choice.k, selection);
  selection.separation = k_selection.choice.separation;
  selection.reason = std::move(k_selection.choice.reason);
  selection.masking_dims = std::move(k_selection.choice.masking_dims);
  selection.notices = std::move(k_selection.notices);
}

}  // namespace pgc
