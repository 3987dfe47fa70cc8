// Scatter plots of rows, colored by cluster. At most a few thousand rows are drawn, to limit the SVG size.
#pragma once

#include "report/clustered_rows.h"
#include "report/plots/overlap_groups.h"
#include "report/plots/svg.h"
#include "report/projection_2d.h"

namespace pgc::report {

// Plots features `x` and `y` in the data's units. `groups`, if not null, receives the clusters that overlap
// in the plot.
std::string plot_features(const ClusteredRows& clustered_rows, size_t x, size_t y,
                          OverlapGroups* groups = nullptr);
// `points` are the encoded rows. ProjectionMethod::automatic plots the features directly if there are at most
// two.
std::string plot_projection(const ClusteredRows& clustered_rows, const Points& points,
                            ProjectionMethod method, OverlapGroups* groups = nullptr);

// A cluster has the same marker in every plot of a model.
Marker get_marker(const ClusteredRows& clustered_rows, size_t cluster_index);

}  // namespace pgc::report
