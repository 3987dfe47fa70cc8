// Candidate initial partitions into `k` clusters. k-means finds spherical clusters, so for methods with
// covariances it also runs on transformations of the points that separate elongated parallel clusters.
#pragma once

#include "methods/soft/c_means_state.h"

namespace pgc::soft {

class InitializationCandidates {
 public:
  // The caller requests at most `candidate_count` candidates.
  InitializationCandidates(const Points& points, const FeatureLayout& layout, size_t k, uint64_t random_seed,
                           size_t candidate_count);

  // Lower indices are more likely to give a good fit. Thread-safe. The result has fewer than k clusters only
  // if there are fewer than k distinct points; it is nullopt if that holds only in this candidate's
  // InitializationSpace.
  std::optional<Initialization> create_candidate(size_t candidate_index) const;

  // The partition of `model` with one cluster removed and another split in two; nullopt if no gain is
  // expected.
  std::optional<Initialization> propose_rebalance(const SoftState& model) const;

 private:
  const Points& get_complete_points() const { return imputed_ ? *imputed_ : points_; }
  // If a cluster has very little weight, reassigns its points to the nearest other clusters and splits the
  // largest cluster. Returns whether it changed `labels`.
  bool replace_smallest_cluster(const SoftState& model, Buffer<int32_t>& labels) const;
  void impute_missing();
  void whiten_points(CovarianceForm form);

  const Points& points_;
  size_t k_;
  uint64_t random_seed_;
  std::optional<Points> imputed_;
  // The points with variance 1 along each feature or, for a full covariance, along each principal axis in
  // descending order of variance.
  std::optional<Points> whitened_;
  size_t minor_axis_index_ = 0;
};

}  // namespace pgc::soft
