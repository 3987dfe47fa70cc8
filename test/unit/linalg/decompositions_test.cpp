#include "linalg/decompositions.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "linalg/scatter_accumulator.h"
#include "support.h"

namespace pgc::test {
namespace {

// The sum of the outer products of the rows.
Matrix compute_reference_outer_products(const Matrix& rows) {
  Matrix sums(rows.column_count(), rows.column_count(), 0.0);
  for (size_t l = 0; l < rows.row_count(); ++l) {
    for (size_t i = 0; i < rows.column_count(); ++i) {
      for (size_t j = 0; j < rows.column_count(); ++j) sums[i][j] += rows[l][i] * rows[l][j];
    }
  }
  return sums;
}

Matrix transpose_matrix(const Matrix& matrix) {
  Matrix other(matrix.column_count(), matrix.row_count());
  for (size_t i = 0; i < matrix.row_count(); ++i) {
    for (size_t j = 0; j < matrix.column_count(); ++j) other[j][i] = matrix[i][j];
  }
  return other;
}

bool are_close(const Matrix& a, const Matrix& b) {
  return std::ranges::equal(a.get_values(), b.get_values(),
                            [](double x, double y) { return std::abs(x - y) <= 1e-8 * (1 + std::abs(y)); });
}

TEST(Decompositions, OuterProductsMatchReference) {
  for (size_t size = 1; size <= 75; size += size < 10 ? 1 : 3) {
    const Matrix rows = make_blobs(3 * size, size, 1, size);
    const Matrix expected = compute_reference_outer_products(rows);
    for_each_vector_target([&] {
      Buffer<double> triangle(ScatterAccumulator::get_triangle_size(size), 0.0);
      ScatterAccumulator products(size, rows.row_count());
      for (size_t l = 0; l < rows.row_count(); ++l)
        std::copy_n(rows[l], size, products.append_vector(triangle.data()));
      products.flush(triangle.data());
      Matrix sums(size, size, 0.0);
      add_triangle(triangle.data(), size, sums[0]);
      EXPECT_TRUE(are_close(sums, expected)) << size;
    });
  }
}

TEST(Decompositions, CholeskyFactorAndInverseAreCorrect) {
  for (size_t size = 1; size <= 75; size += size < 10 ? 1 : 3) {
    const Matrix symmetric = compute_reference_outer_products(make_blobs(2 * size + 5, size, 1, size));
    for_each_vector_target([&] {
      const Matrix columns = transpose_matrix(factor_cholesky(symmetric).value());
      EXPECT_TRUE(are_close(compute_reference_outer_products(columns), symmetric)) << size;
      const Matrix inverse = invert_lower_triangular(transpose_matrix(columns));
      for (size_t i = 0; i < size; ++i) {
        for (size_t j = 0; j < size; ++j)
          ASSERT_NEAR(compute_dot_product(inverse.get_row(i), columns[j]), i == j ? 1 : 0, 1e-9);
      }
    });
  }
}

RC_GTEST_PROP(Decompositions, LeadingEigenpairsMatchFullDecomposition, (uint16_t seed, bool is_indefinite)) {
  SplitMix64 random(seed);
  const size_t size = 16 + random.next_below(30);
  const size_t rank = 1 + random.next_below(size + 5);
  Matrix symmetric = compute_reference_outer_products(make_blobs(rank, size, 1, seed));
  if (is_indefinite) symmetric[size - 1][size - 1] = -1;
  const EigenDecomposition full = decompose_symmetric(symmetric);
  const EigenDecomposition leading = decompose_low_rank(symmetric, 1e-7);
  RC_ASSERT(leading.values.size() == (is_indefinite || rank > size * 3 / 4 ? size : rank));
  for (size_t l = 0; l < leading.values.size(); ++l) {
    RC_ASSERT(std::abs(leading.values[l] - full.values[l]) < 1e-8);
    RC_ASSERT(std::abs(compute_dot_product(leading.vectors.get_row(l), leading.vectors[l]) - 1) < 1e-8);
    for (size_t j = 0; j < size; ++j)
      RC_ASSERT(std::abs(compute_dot_product(symmetric.get_row(j), leading.vectors[l]) -
                         leading.values[l] * leading.vectors[l][j]) < 1e-7);
  }
}

}  // namespace
}  // namespace pgc::test
