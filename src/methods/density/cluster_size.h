// HDBSCAN's condensed tree if min_cluster_size is omitted.
#pragma once

#include "methods/density/condensed_tree.h"
#include "neighbors/graph/neighbor_graph.h"
#include "preprocessing/dataset.h"

namespace pgc::density {

struct SizeSelection {
  double min_cluster_size;
  CondensedTree tree;
  // See SpanningTree::is_approximate.
  bool is_approximate;
};

// Selects min_cluster_size unless `previous_size` is set, and builds the tree for it. No node separates below
// the resolution of `dataset`. If that is a UMAP embedding, `unreduced_graph` may be its input.
SizeSelection select_cluster_size(const Dataset& dataset, double min_points, NeighborSearch search,
                                  std::optional<double> previous_size, const NeighborGraph* unreduced_graph);

}  // namespace pgc::density
