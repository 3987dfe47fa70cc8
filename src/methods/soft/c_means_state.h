// Fuzzy c-means (Bezdek, 1981) with exponent `fuzziness`: the state of cluster.fcm, also used to initialize
// the other soft methods.
#pragma once

#include "methods/soft/soft_state.h"

namespace pgc::soft {

class CMeansState : public SoftState {
 public:
  CMeansState(std::shared_ptr<const FeatureLayout> layout, ClusterParameters parameters, double fuzziness);

  Pointer with_parameters(ClusterParameters parameters) const override;
  void add_statistics(const SufficientStatistics& statistics, const Encoding& encoding,
                      FitResult& fit) const override;
  Json save() const override { return save_parameters(get_parameters(), get_layout(), {}); }
};

// The starting point of a fit.
struct Initialization {
  ClusterParameters parameters;
  // The cluster of each point; empty if the initialization consists of centers only.
  Buffer<int32_t> labels = {};
  // Index among the InitializationCandidates.
  size_t candidate_index = 0;
};

// Keeps the centers of `initialization` and estimates the priors and covariances that `layout` requires.
// Without labels, rows are weighted by their fuzzy memberships, or assigned to the nearest center if
// `fuzziness` is nullopt.
ClusterParameters initialize_covariances(Initialization initialization, const Points& points,
                                         const FeatureLayout& layout, std::optional<double> fuzziness);

}  // namespace pgc::soft
