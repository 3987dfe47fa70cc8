// Linear discriminant analysis (Fisher, 1936) from the within-cluster, between-cluster and total scatter
// matrices W, B and T, and stepwise variable selection by Wilks' lambda with thresholds `f_to_enter` and
// `f_to_remove`.
#pragma once

#include "quality/scatter.h"

namespace pgc {

// Solves B v = lambda W v, in descending order of lambda. Directions with zero total variance, as with
// linearly dependent features, are excluded.
class LinearDiscriminantAnalysis {
 public:
  LinearDiscriminantAnalysis(const ScatterMatrices& scatter, const Centroids& centroids);

  // The number of discriminant functions: at most the cluster count minus 1.
  size_t get_function_count() const { return function_count_; }
  // Infinite if the function has zero within-cluster variance.
  double get_eigenvalue(size_t function_index) const;
  // Wilks' lambda of the functions from `first_function_index` on.
  double compute_wilks_lambda(size_t first_function_index = 0) const;
  // tr(B W^-1), the sum of the eigenvalues.
  double compute_trace() const;
  // Indexed by one-hot coordinate. The scores have unit within-cluster variance, or unit total variance if
  // the within-cluster variance is 0.
  Buffer<double> compute_coefficients(size_t function_index) const;
  // Multiplies `vector` by the inverse pooled covariance. NaN unless all eigenvalues are finite.
  Buffer<double> multiply_precision(const double* vector) const;
  // The divisor that makes W the pooled covariance.
  double get_degrees_of_freedom() const { return degrees_of_freedom_; }

 private:
  // A row per direction, scaled so that v' T v is 1.
  Matrix directions_;
  // v' W v: the within-cluster fraction of each direction's variance.
  Buffer<double> within_fractions_;
  size_t function_count_ = 0;
  double degrees_of_freedom_;
};

struct SelectionStep {
  size_t term_index = 0;
  bool is_entering = true;
  // F to enter or to remove.
  double f = 0;
  // Of the selected terms after this step.
  double wilks_lambda = 1;
};

// The SPSS defaults: approximately the 5% and 10% critical values of F with one degree of freedom.
struct StepwiseThresholds {
  double f_to_enter = 3.84;
  double f_to_remove = 2.71;
};

// Each step enters the one-hot coordinate that minimizes Wilks' lambda, or removes one that has become
// redundant.
Buffer<SelectionStep> select_stepwise(const ScatterMatrices& scatter, const Centroids& centroids,
                                      StepwiseThresholds thresholds);

}  // namespace pgc
