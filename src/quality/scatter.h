// Centroids, sums of squares and scatter matrices of a labeling, in one-hot coordinates. Points with a
// negative label are excluded.
#pragma once

#include "distance/points.h"
#include "quality/cluster_members.h"

namespace pgc {

struct Centroids {
  Centroids(const Points& points, Labels labels);

  // `point` is not one-hot encoded. The cost is independent of the number of category levels.
  double compute_squared_distance(size_t cluster_index, const MetricSpace& space, const double* point) const;

  // Indexed by label. An empty cluster has weight 0.
  Matrix means;
  Buffer<double> weights;
  // The squared norm of each mean's one-hot coordinates.
  Buffer<double> one_hot_squared_norms;
  Buffer<double> grand_mean;
  double total_weight = 0;
  size_t nonempty_count = 0;
};

// The traces of the scatter matrices. Unlike ScatterMatrices, this has no limit on the dimension count.
struct SumsOfSquares {
  SumsOfSquares(const Points& points, Labels labels, const Centroids& centroids);

  double within = 0;
  double between = 0;
  // Per label: the mean distance to the centroid.
  Buffer<double> radii;
};

// Sums of weight * difference * difference'. The one-hot dimension count must be within the limit for
// covariance matrices in runtime/limits.h.
struct ScatterMatrices {
  ScatterMatrices(const Points& points, Labels labels, const Centroids& centroids);

  Matrix within;
  Matrix between;
  Matrix total;
};

Buffer<double> multiply_matrix_vector(const Matrix& matrix, const double* vector);

}  // namespace pgc
