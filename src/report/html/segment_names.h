// The features that distinguish a cluster, and the name that they suggest.
#pragma once

#include "report/profile.h"
#include "report/topics/topics.h"

namespace pgc::report {

struct Trait {
  uint32_t feature_index;
  // "high spend", "Two year contract". Empty if it would not be true of most of the cluster's rows.
  std::string phrase;
};

// The features whose difference is not small, in descending order of it. Of features with the same phrase,
// only the first is listed.
std::vector<Trait> find_traits(const Profile& profile, size_t cluster_index);

// A name for each of `cluster_indices`, or an empty string if there is no basis for one. It consists of
// keywords for a model of vectors, and otherwise of traits. `outcome_profile` may be null.
std::vector<std::string> suggest_names(const Profile& profile, const Profile* outcome_profile,
                                       const Topics& topics, std::span<const uint32_t> cluster_indices);

}  // namespace pgc::report
