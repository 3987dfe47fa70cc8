// The rows of cluster.choose_k: the scores of a method's own fits for each k.
#pragma once

#include "methods/capabilities/hierarchy_builder.h"
#include "quality/cluster_members.h"

namespace pgc {

// The scores of a fit with one value of k.
struct KCandidate {
  size_t k = 0;
  // Estimated for all rows, if the fit was of a sample.
  double objective = kNaN;
  double silhouette = kNaN;
  double bic = kNaN;
  // The mean adjusted Rand index between the fit and fits of random halves of its rows.
  double stability = kNaN;
  // The density has a dip between every two clusters.
  bool is_separated = false;
  // The fit has at least k clusters.
  bool is_complete = false;
  // The within-cluster sum of squares, regardless of the method's objective.
  double scatter = kNaN;
};

struct CandidateScores {
  // In ascending order of k.
  Buffer<KCandidate> candidates = {};
  // The number of distinct rows in the fitted sample.
  size_t sample_size = 0;
  // For a hierarchical method: the tree of all points, whose cuts are the candidates.
  std::shared_ptr<const Hierarchy> tree;
};

// `points` are those of `dataset`, or a subset. `ks` is ascending and not empty.
CandidateScores score_candidates(const Method& method, const Dataset& dataset, InputView points,
                                 std::span<const size_t> ks);

// Without clusters, the scatter decreases as a power of k, which is linear on log-log axes. Returns the k
// farthest below the chord between the end points, or 0 if none is below it.
size_t find_elbow(std::span<const KCandidate> candidates);

}  // namespace pgc
