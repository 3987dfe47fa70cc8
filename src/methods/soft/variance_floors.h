// Covariance regularization: the minimum variance of a cluster in each continuous dimension. Without it, a
// cluster that collapses onto a few equal values has infinite density.
#pragma once

#include "methods/soft/parameters.h"
#include "preprocessing/encoding.h"

namespace pgc::soft {

class VarianceFloors {
 public:
  // Reads `all_points` only for a dimension that is constant in `sample`.
  VarianceFloors(const Points& sample, const Points& all_points, size_t continuous_dims);
  VarianceFloors(JsonView saved, size_t continuous_dims);
  void save(Json& saved) const;

  // Uses one floor for all dimensions, for clusters that have a single variance.
  void make_uniform();

  // Replaces each covariance by the maximum-likelihood one that is not below the floors in any direction.
  // Returns, per cluster and continuous dimension, the fraction (0 to 1) of that dimension that lies in the
  // clamped subspace.
  Matrix clamp_covariances(const FeatureLayout& layout, Matrix& covariances) const;

  // The log-likelihood per row that clusters gain from having the floor variance instead of the other
  // clusters' variance, plus a constant for each cluster that is clamped because it has too few points.
  // `parameters.sizes` must hold priors.
  double compute_penalty(const FeatureLayout& layout, const ClusterParameters& parameters,
                         const Matrix& clamped_fractions, size_t point_count) const;
  // The names of the features that are clamped in at least one cluster.
  Json get_clamped_feature_names(const Matrix& clamped_fractions, const Encoding& encoding) const;

 private:
  void clamp_full_covariance(double* covariance, double* clamped_fractions, Matrix& scratch) const;

  Buffer<double> floors_;
  // Variances of the complete data.
  Buffer<double> variances_;
};

}  // namespace pgc::soft
