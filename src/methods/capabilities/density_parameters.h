// The capability of a Method that defines density by min_points, as DBSCAN and HDBSCAN do.
#pragma once

#include <optional>

#include "methods/method.h"

namespace pgc {

struct NeighborGraph;

// The sorted k-distance graph: for each point, the minimum eps at which it is a core point.
struct KDistances {
  // One entry per point, in ascending order of distance, in the metric's units. A distance is infinite if no
  // radius gives the point a total weight of min_points.
  Buffer<double> distances;
  Buffer<double> weights;
  Buffer<uint32_t> point_indices;
  // The minimum total weight in a core point's neighborhood, including the point itself.
  double min_points = 0;
  // The default eps of DBSCAN. Always positive.
  double knee = 0;
};

class DensityParameters {
 public:
  // Empty unless the user specified it.
  virtual std::optional<double> get_eps() const = 0;
  // Throws if a fit would reject `dataset`.
  virtual KDistances compute_k_distances(const Dataset& dataset) const = 0;
  // Like Method::fit, but an omitted eps or min_cluster_size keeps its value in `previous_statistics`, the
  // saved statistics of an earlier fit with the same scaling. It is selected again if that is not valid.
  virtual FitResult refit(const Dataset& dataset, JsonView previous_statistics) const = 0;
  // The same for a UMAP embedding, which was computed from `graph`.
  virtual FitResult refit_embedding(const Dataset& dataset, const NeighborGraph& /*graph*/,
                                    JsonView previous_statistics) const {
    return refit(dataset, previous_statistics);
  }
  // A fit whose `cluster_count` clusters are those of `labels`, with the parameters in `previous_statistics`.
  // Empty if the parameters alone determine the clusters, as they do for DBSCAN.
  virtual std::optional<FitResult> fit_partition(const Dataset& /*dataset*/,
                                                 const Buffer<int32_t>& /*labels*/, size_t /*cluster_count*/,
                                                 JsonView /*previous_statistics*/) const {
    return std::nullopt;
  }

 protected:
  ~DensityParameters() = default;
};

}  // namespace pgc
