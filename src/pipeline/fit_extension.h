// Extends a fit of a subset of the points to all of them.
#pragma once

#include "methods/method.h"

namespace pgc {

// `fit` is of the points at `fitted_indices`, which are ascending. The other points are assigned as new rows
// would be.
void extend_fit(InputView points, std::span<const uint32_t> fitted_indices, FitResult& fit);

}  // namespace pgc
