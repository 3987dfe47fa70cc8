// Assigns the user-visible cluster numbers to the components of a fit.
#pragma once

#include <vector>

#include "model/model.h"

namespace pgc {

enum class ClusterOrder : uint8_t {
  unchanged,
  // Descending size. Ties are broken by center.
  size_and_center,
  // Descending size. Ties are broken by component index, so no center is needed.
  size,
};

ClusterOrder select_cluster_order(const Method& method, const Dataset& dataset, size_t cluster_count);
void assign_cluster_numbers(std::vector<Cluster>& clusters, ClusterOrder cluster_order);

// Renumbers the labels that occur from 0, in ascending order, and returns their count. Noise is unchanged.
size_t compact_labels(std::span<int32_t> labels);

}  // namespace pgc
