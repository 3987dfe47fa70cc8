// The assignment of minimum cost under bounds on the cluster weights, a transportation problem. Its dual has
// one price per center, and each point goes to the center of minimum cost plus price.
#pragma once

#include "distance/points.h"
#include "methods/kmeans/constrained/size_bounds.h"

namespace pgc::kmeans {

struct PricedCenters {
  Matrix centers;
  Buffer<double> prices;
};

// The part of a point's weight that is in one cluster.
struct PointFraction {
  uint32_t point_index;
  int32_t cluster;
  double weight;
};

// Solves the linear program exactly, by successive shortest paths on the graph of the clusters (Tokuyama and
// Nakano, 1995). `prices` has the initial prices, and receives the optimal ones; the time grows with the
// weight that the initial prices misplace. `bounds` is indexed by cluster, and must admit the total weight.
//
// Returns the fractions of the points that the optimum splits; there are none if the weights are 1 and the
// bounds are integers. `labels` receives for each point the cluster with most of its weight.
Buffer<PointFraction> solve_transport(const Points& points, const Matrix& centers,
                                      std::span<const SizeBounds> bounds, std::span<double> prices,
                                      std::span<int32_t> labels);

}  // namespace pgc::kmeans
