// The labels that centers and prices give, as a model predicts them.
#pragma once

#include "methods/kmeans/constrained/transport_solver.h"

namespace pgc::kmeans {

struct PricedLabeling {
  PricedLabeling(const Points& points, PricedCenters priced_centers, const SizeBounds& bounds);

  PricedCenters model;
  Buffer<int32_t> labels;
  Buffer<double> sizes;
  // Without the prices.
  double objective = 0;
  // The sum over the clusters of the weight outside the bounds.
  double violation = 0;
};

// A transport solution leaves points exactly on cluster boundaries. Moves the prices into the interior of the
// region where each point prefers its entry in `labels`. Returns false if ties leave it no interior.
// `mean_cost` is the scale of the rounding errors.
bool separate_boundary_points(const Points& points, std::span<const int32_t> labels, double mean_cost,
                              PricedCenters& model);

}  // namespace pgc::kmeans
