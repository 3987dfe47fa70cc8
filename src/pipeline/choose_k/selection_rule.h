// Decides on k from the evidence.
#pragma once

#include "pipeline/choose_k/candidate_scores.h"

namespace pgc {

inline constexpr size_t kDefaultMaxK = 25;

enum class SeparationLevel { none, overlapping, separated };
inline constexpr std::array<std::string_view, 3> kSeparationLevelNames{
    "no clear clusters", "overlapping clusters", "separated clusters"};

struct KChoice {
  size_t k = 1;
  SeparationLevel separation = SeparationLevel::none;
  // A clause that tells the user why `k` was chosen.
  std::string reason = {};
  // The dimensions without clusters, if they keep k-means from finding those of the other dimensions.
  Buffer<uint32_t> masking_dims = {};
};

// Considers 1 to kDefaultMaxK and `extra_ks`. `points` are those of `dataset`, or a subset.
KChoice choose_k_by_density(const Method& method, const Dataset& dataset, InputView points,
                            std::span<const size_t> extra_ks);

// For precomputed distances, which have no density.
KChoice choose_k_by_silhouette(const CandidateScores& scores);

}  // namespace pgc
