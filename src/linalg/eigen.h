// Include Eigen through this header: a failed assertion must throw, not abort the PostgreSQL backend. Eigen
// selects its SIMD target at compile time and has no interrupt checks, so use it only outside per-row loops,
// on matrices of at most limits::kMaxCovarianceFeatures rows.
#pragma once

#include "runtime/error.h"
#include "runtime/matrix.h"

#define eigen_assert(condition) \
  ((condition) ? void()         \
               : throw ::pgc::Error(::pgc::ErrorCode::internal, "invalid matrix operation: " #condition))
#define EIGEN_DONT_PARALLELIZE

#include <Eigen/Core>

namespace pgc {

using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<RowMajorMatrix> as_eigen(Matrix& matrix) {
  return {matrix[0], static_cast<Eigen::Index>(matrix.row_count()),
          static_cast<Eigen::Index>(matrix.column_count())};
}
inline Eigen::Map<const RowMajorMatrix> as_eigen(const Matrix& matrix) {
  return {matrix[0], static_cast<Eigen::Index>(matrix.row_count()),
          static_cast<Eigen::Index>(matrix.column_count())};
}

}  // namespace pgc
