// Evidence about the number of clusters, from k-means partitions of a sample for a range of k. It does not
// depend on the method that will be fitted, whose cost and local optima would make the choice slow and
// unstable.
#pragma once

#include "pipeline/choose_k/observations.h"
#include "preprocessing/dataset.h"

namespace pgc {

struct PartitionEvidence {
  size_t k = 0;
  // The within-cluster sum of squares.
  double scatter = 0;
  // The mean silhouette by root-mean-square distances, and its standard error.
  double silhouette = 0;
  double silhouette_error = 0;
  // The number of groups into which the clusters merge, for each depth of dip in quality/separation.h.
  size_t deep_mode_count = 1;
  size_t clear_mode_count = 1;
  size_t shallow_mode_count = 1;
};

// One element for each of `ks`, which are ascending and at least 2, up to the number of distinct points.
Buffer<PartitionEvidence> scan_partitions(const Observations& observations, const Dataset& dataset,
                                          std::span<const size_t> ks);

// Those of `independent_dims` that are categorical or unimodal. Such a dimension has no information about
// clusters, but k-means splits along it.
Buffer<uint32_t> find_noise_dims(const Observations& observations,
                                 std::span<const uint32_t> independent_dims);

}  // namespace pgc
