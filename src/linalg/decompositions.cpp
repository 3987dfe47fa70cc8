#include "linalg/decompositions.h"

#include <array>
#include <cmath>
#include <numeric>

#include "linalg/eigen.h"
#include "linalg/linear_combination.h"
#include "runtime/limits.h"
#include "runtime/memory_budget.h"

// Eigen's modules must follow its configuration.
#include <Eigen/Eigenvalues>

namespace pgc {
namespace {

MemoryReservation reserve_solver_memory(const Matrix& matrix) {
  return MemoryReservation(3 * matrix.get_values().size_bytes());
}

// Pivoted Cholesky factorization: returns F with F'F = `symmetric`, or nullopt if F needs more than
// `max_rank` rows or the matrix has a negative eigenvalue.
std::optional<Matrix> factor_pivoted_cholesky(const Matrix& symmetric, double tolerance, size_t max_rank) {
  const size_t size = symmetric.row_count();
  Matrix factor(0, size);
  Buffer<double> residuals(size);
  for (size_t j = 0; j < size; ++j) residuals[j] = symmetric[j][j];
  Buffer<double> coefficients;
  for (InterruptPoller poller;; poller.add_cost(size * (8 + factor.row_count()))) {
    std::optional<size_t> pivot;
    for (size_t j = 0; j < size; ++j) {
      const double noise_threshold = tolerance + 1e-12 * std::abs(symmetric[j][j]);
      if (!(residuals[j] >= -noise_threshold)) return std::nullopt;
      if (residuals[j] > noise_threshold && (!pivot || residuals[j] > residuals[*pivot])) pivot = j;
    }
    if (!pivot) return factor;
    if (factor.row_count() == max_rank) return std::nullopt;
    coefficients.clear();
    for (size_t l = 0; l < factor.row_count(); ++l) coefficients.push_back(factor[l][*pivot]);
    double* new_row = factor.add_row();
    compute_linear_combination(factor[0], size, coefficients, size, new_row);
    const double scale = 1 / std::sqrt(residuals[*pivot]);
    for (size_t j = 0; j < size; ++j) {
      new_row[j] = scale * (symmetric[*pivot][j] - new_row[j]);
      residuals[j] -= new_row[j] * new_row[j];
    }
  }
}

}  // namespace

// Uses several accumulators, because a single one would serialize the additions.
double compute_dot_product(std::span<const double> a, const double* b) {
  std::array<double, 8> sums{};
  size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::inner_product(a.data() + i, a.data() + a.size(), b + i,
                            i == 0 ? 0 : std::accumulate(sums.begin(), sums.end(), 0.0));
}

std::optional<double> factor_cholesky_in_place(double* symmetric, size_t size) {
  // The determinant itself could overflow, and one logarithm per row would cost more than factoring a small
  // matrix.
  double log_root = 0;
  double root = 1;
  InterruptPoller poller;
  for (size_t i = 0; i < size; ++i) {
    double* row = symmetric + i * size;
    const double pivot = row[i] - compute_dot_product({row, i}, row);
    if (!(pivot > 0 && std::isfinite(pivot))) return std::nullopt;
    root *= row[i] = std::sqrt(pivot);
    if (root > 1e100 || root < 1e-100) log_root += std::log(std::exchange(root, 1.0));
    // Column i is also stored above the diagonal as a row, so that later columns can read it with contiguous
    // SIMD loads.
    compute_linear_combination(symmetric + i + 1, size, {row, i}, size - i - 1, row + i + 1);
    for (size_t j = i + 1; j < size; ++j) {
      double& below = symmetric[j * size + i];
      row[j] = below = (below - row[j]) / row[i];
    }
    poller.add_cost(size * (8 + i / 4));
  }
  return 2 * (log_root + std::log(root));
}

void invert_lower_triangular_in_place(double* lower, size_t size) {
  InterruptPoller poller;
  for (size_t i = 0; i < size; ++i) {
    double* row = lower + i * size;
    const double inverse = row[i] = 1 / row[i];
    std::fill(row + i + 1, row + size, 0.0);
    // A block reads only the part of the row that has not been overwritten yet.
    std::array<double, 32> block;
    for (size_t first_column = 0; first_column < i; first_column += block.size()) {
      const size_t column_count = std::min(block.size(), i - first_column);
      compute_linear_combination(lower + first_column * (size + 1), size,
                                 {row + first_column, i - first_column}, column_count, block.data());
      for (size_t j = 0; j < column_count; ++j) row[first_column + j] = -inverse * block[j];
    }
    poller.add_cost(size * (2 + i / 4));
  }
}

std::optional<Matrix> factor_cholesky(const Matrix& symmetric) {
  Matrix lower = symmetric;
  if (!factor_cholesky_in_place(lower[0], lower.row_count())) return std::nullopt;
  for (size_t i = 0; i < lower.row_count(); ++i) std::fill(lower[i] + i + 1, lower[i + 1], 0.0);
  return lower;
}

Matrix invert_lower_triangular(const Matrix& lower) {
  Matrix inverse = lower;
  invert_lower_triangular_in_place(inverse[0], inverse.row_count());
  return inverse;
}

EigenDecomposition decompose_symmetric(const Matrix& symmetric) {
  const MemoryReservation reservation = reserve_solver_memory(symmetric);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(as_eigen(symmetric));
  if (solver.info() != Eigen::Success)
    throw Error(ErrorCode::out_of_range, "could not compute matrix eigenvalues: solver did not converge");
  const size_t size = symmetric.row_count();
  EigenDecomposition decomposition{Buffer<double>(size), Matrix(size, size)};
  for (size_t i = 0; i < size; ++i) {
    const auto source_index = static_cast<Eigen::Index>(size - 1 - i);
    decomposition.values[i] = solver.eigenvalues()[source_index];
    decomposition.vectors.set_row(i, solver.eigenvectors().col(source_index).data());
  }
  return decomposition;
}

// F'F has the nonzero eigenvalues of the smaller FF', and F' maps the eigenvectors of FF' to those of F'F.
EigenDecomposition decompose_low_rank(const Matrix& symmetric, double tolerance) {
  constexpr size_t kMinSize = 16;
  const size_t size = symmetric.row_count();
  const std::optional<Matrix> factor =
      size < kMinSize ? std::nullopt : factor_pivoted_cholesky(symmetric, tolerance, size * 3 / 4);
  if (!factor) return decompose_symmetric(symmetric);
  EigenDecomposition decomposition{{}, Matrix(0, size)};
  const size_t rank = factor->row_count();
  if (rank == 0) return decomposition;
  Matrix gram_matrix(rank, rank);
  for_each_index({0, rank}, rank * size, [&](size_t a) {
    for (size_t b = 0; b <= a; ++b)
      gram_matrix[a][b] = gram_matrix[b][a] = compute_dot_product(factor->get_row(a), (*factor)[b]);
  });
  const EigenDecomposition gram_decomposition = decompose_symmetric(gram_matrix);
  for_each_index({0, rank}, rank * size, [&](size_t i) {
    if (!(gram_decomposition.values[i] > tolerance)) return;
    decomposition.values.push_back(gram_decomposition.values[i]);
    double* vector = decomposition.vectors.add_row();
    compute_linear_combination((*factor)[0], size, gram_decomposition.vectors.get_row(i), size, vector);
    const double scale = 1 / std::sqrt(gram_decomposition.values[i]);
    for (size_t j = 0; j < size; ++j) vector[j] *= scale;
  });
  return decomposition;
}

void check_covariance_size(size_t feature_count, const char* caller_name) {
  if (feature_count <= limits::kMaxCovarianceFeatures) return;
  throw Error(ErrorCode::limit_exceeded,
              concat(caller_name, " supports at most ", limits::kMaxCovarianceFeatures,
                     " features, but the input has ", feature_count),
              "Use fewer features, or a method that does not require a covariance matrix.");
}

}  // namespace pgc
