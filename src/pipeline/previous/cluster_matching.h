// Aligns cluster numbers with those of the `previous` model, by maximum-weight bipartite matching of the
// cluster overlaps.
#pragma once

#include <span>
#include <vector>

#include "model/model.h"

namespace pgc {

// Gives each cluster the number and name of its matched old or retired cluster, or otherwise a number that
// has never been used, and sorts `clusters` by number. Unmatched clusters are numbered in input order.
//
// `previous_clusters` is empty, or holds each dataset row's cluster number under `previous`, with kSkippedRow
// if unknown. It allows matching even if the features have changed.
void match_cluster_numbers(std::vector<Cluster>& clusters, const Model& previous, const Dataset& dataset,
                           const Buffer<int32_t>& labels, std::span<const int32_t> previous_clusters);

}  // namespace pgc
