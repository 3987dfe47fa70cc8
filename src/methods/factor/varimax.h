// Varimax rotation with Kaiser normalization (Kaiser, 1958).
#pragma once

#include "runtime/matrix.h"

namespace pgc::factor {

// `loadings` has one row per factor and one column per weighted item. Applies to the rows of `directions` the
// rotation that maximizes the variance of the squared loadings. Returns the number of sweeps, which is
// kMaxVarimaxSweepCount if it did not converge.
size_t rotate_by_varimax(Matrix loadings, std::span<const double> weights, Matrix& directions);

inline constexpr size_t kMaxVarimaxSweepCount = 500;

}  // namespace pgc::factor
