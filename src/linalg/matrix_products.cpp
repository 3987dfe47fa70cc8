#include "linalg/matrix_products.h"

#include "linalg/linear_combination.h"

namespace pgc {

Matrix multiply_matrices(const Matrix& left, const Matrix& right) {
  Matrix product(left.row_count(), right.column_count());
  for_each_index({0, left.row_count()}, right.get_values().size(), [&](size_t i) {
    compute_linear_combination(right[0], right.column_count(), left.get_row(i), right.column_count(),
                               product[i]);
  });
  return product;
}

Matrix transpose_matrix(const Matrix& matrix) {
  Matrix transposed(matrix.column_count(), matrix.row_count());
  for (size_t i = 0; i < matrix.row_count(); ++i) {
    for (size_t j = 0; j < matrix.column_count(); ++j) transposed[j][i] = matrix[i][j];
  }
  return transposed;
}

}  // namespace pgc
