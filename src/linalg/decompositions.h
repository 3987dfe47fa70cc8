// Cholesky factorization, triangular inversion and symmetric eigendecomposition. Eigen is slow to compile, so
// its uses are confined to this module.
#pragma once

#include <optional>

#include "runtime/matrix.h"

namespace pgc {

double compute_dot_product(std::span<const double> a, const double* b);

// The lower triangular L with L L' = `symmetric`, or nullopt if `symmetric` is not positive definite.
std::optional<Matrix> factor_cholesky(const Matrix& symmetric);

// The inverse of a lower triangular matrix without zeros on its diagonal.
Matrix invert_lower_triangular(const Matrix& lower);

// In-place versions of the two functions above, on the lower triangle of a `size` x `size` matrix, for loops
// over many matrices. They overwrite the upper triangle, do not allocate, and check for interrupts. The first
// returns the log determinant.
std::optional<double> factor_cholesky_in_place(double* symmetric, size_t size);
void invert_lower_triangular_in_place(double* lower, size_t size);

struct EigenDecomposition {
  Buffer<double> values;  // In descending order.
  Matrix vectors;         // One unit-length row for each eigenvalue.
};
EigenDecomposition decompose_symmetric(const Matrix& symmetric);
// Like decompose_symmetric, but may omit eigenvalues that are at most `tolerance` or below the rounding
// error. Much faster for a large matrix of low rank.
EigenDecomposition decompose_low_rank(const Matrix& symmetric, double tolerance);

// Throws if `feature_count` exceeds limits::kMaxCovarianceFeatures. The message names `caller_name`.
void check_covariance_size(size_t feature_count, const char* caller_name);

}  // namespace pgc
