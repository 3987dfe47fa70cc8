// Linear combination of matrix rows: the inner loop of matrix factorization and inversion.
#pragma once

#include <span>

namespace pgc {

// out[j] = the sum over l of coefficients[l] * rows[l * stride + j], for j below `column_count`. `out` must
// not overlap either input.
void compute_linear_combination(const double* rows, size_t stride, std::span<const double> coefficients,
                                size_t column_count, double* out);

}  // namespace pgc
