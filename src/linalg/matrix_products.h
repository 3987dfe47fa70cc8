// Products and transposes of small dense matrices.
#pragma once

#include "runtime/matrix.h"

namespace pgc {

Matrix multiply_matrices(const Matrix& left, const Matrix& right);
Matrix transpose_matrix(const Matrix& matrix);

}  // namespace pgc
