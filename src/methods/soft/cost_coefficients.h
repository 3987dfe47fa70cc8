// Parameters in the form that the kernels use. In every soft method, the cost of a row in a cluster is: base
// + a sum of squares of its continuous values + a linear function of its counts + the cost of each of its
// category levels.
#pragma once

#include "methods/soft/parameters.h"

namespace pgc::soft {

// Each member has one row per cluster.
struct CostCoefficients {
  Buffer<double> bases;
  // Maps differences from the center to uncorrelated values of variance 1: one scale factor per dimension, or
  // a lower triangular matrix.
  Matrix whitening_factors;
  // The triangular whitening matrix times the center.
  Matrix shifts;
  Matrix poisson_coefficients;
  // Each count's part of `bases`.
  Matrix poisson_bases;
  // Indexed by FeatureLayout::get_slot.
  Matrix level_costs;

  // Only if FeatureLayout::has_missing_values. Per numeric dimension: its contribution to the cost at the
  // center, which is subtracted if the value is missing. With a full covariance, the contribution depends on
  // which other values are missing and is computed from `precisions`, the inverse covariances.
  Matrix missing_corrections;
  Matrix precisions;
};

// Coefficients for squared distances. A category level is a vertex of a simplex, and a center is a mean of
// vertices.
CostCoefficients compute_distance_coefficients(const FeatureLayout& layout,
                                               const ClusterParameters& parameters);

// Coefficients for squared Mahalanobis distances; `bases` are the log-determinants of the covariances. Throws
// if a covariance is not positive definite, which occurs only in a corrupt model.
CostCoefficients compute_covariance_coefficients(const FeatureLayout& layout,
                                                 const ClusterParameters& parameters);

}  // namespace pgc::soft
