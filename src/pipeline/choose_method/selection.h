// The input and the result of a selection rule of cluster.auto.
#pragma once

#include "pipeline/choose_k/choose_k.h"
#include "pipeline/choose_method/candidate.h"

namespace pgc {

struct SelectionProblem {
  const PreprocessingOptions& options;
  const Dataset& dataset;
  // Those of `dataset`, without its outliers if k is omitted.
  const Points& points;
  // Null if k is specified.
  const Inliers* inliers;
  std::optional<size_t> k;
};

// The points on which the candidates are compared.
struct CandidateSample {
  // Has the encoding of the problem's dataset, and weights with the same total.
  Dataset dataset;
  // For each point, its index in SelectionProblem::points. Ascending.
  Buffer<uint32_t> point_indices;
};

struct MethodSelection {
  const Candidate& get_best() const { return candidates[best_index]; }

  // Empty if no candidates were compared.
  std::optional<CandidateSample> sample = std::nullopt;
  // One that was selected without a comparison has a cluster count, but neither labels nor scores.
  std::vector<Candidate> candidates = {};
  size_t best_index = 0;
  SeparationLevel separation = SeparationLevel::none;
  // A clause that tells the user why the best candidate was selected.
  std::string reason = {};
  // As in FitResult.
  Buffer<uint32_t> masking_dims = {};
  std::vector<Message> notices = {};
};

// `sample` consists of the points at `point_indices` of `problem.points`, with relative weights.
CandidateSample make_candidate_sample(const SelectionProblem& problem, Points sample,
                                      Buffer<uint32_t> point_indices);

// The verdict on a partition by its scores.
SeparationLevel classify_separation(const SeparationScores& scores);

// Makes the candidate with this method and k the best, and adds it if there is none.
void select_candidate(CandidateMethod method, size_t k, MethodSelection& selection);

// Selects the centroid method, with the specified k or that of cluster.choose_k. Sets the verdict, reason and
// notices only in the second case.
void select_centroid_candidate(const SelectionProblem& problem, MethodSelection& selection);

}  // namespace pgc
