// Selects HDBSCAN's min_cluster_size on a UMAP embedding. The embedding has dense groups at every scale, even
// where the data has none, so its density cannot decide this. The neighbor graph of the unreduced points can.
#pragma once

#include <functional>
#include <optional>

#include "methods/density/row_weight.h"
#include "neighbors/graph/neighbor_graph.h"

namespace pgc::density {

// The size whose clusters have the highest modularity in `graph`, or `previous_size` if its clusters are
// real. If no size has real clusters, the result is too large for a split. `compute_labels` must be
// thread-safe.
double select_size_by_modularity(const NeighborGraph& graph, const RowWeight& row,
                                 std::optional<double> previous_size,
                                 const std::function<Buffer<int32_t>(double size)>& compute_labels);

// The embedding puts a point between two clusters if a few of its neighbors are in the other one. Gives each
// noise point the most frequent cluster of its neighbors in `graph`, if at least a third of them have it.
void attach_border_points(const NeighborGraph& graph, Buffer<int32_t>& labels);

}  // namespace pgc::density
