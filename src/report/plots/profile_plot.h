// A heatmap of features by clusters. Each cell shows the cluster's center, colored by its standardized
// difference from the overall mean.
#pragma once

#include "report/profile.h"

namespace pgc::report {

std::string plot_profile(const ClusteredRows& clustered_rows, const Profile& profile);
// The same plot as one document for each band of clusters, so that a page can break between them. Requires at
// least one row.
std::vector<std::string> plot_profile_bands(const ClusteredRows& clustered_rows, const Profile& profile);

// The footnote of a plot that has only `feature_count` features and `cluster_count` clusters.
std::string describe_shown_subset(size_t feature_count, size_t cluster_count,
                                  const ClusteredRows& clustered_rows);

}  // namespace pgc::report
