// Fits a method from the option `start`, or `restarts` times from random seeds, keeping the best result.
#pragma once

#include "methods/method.h"

namespace pgc {

// `points` is the dataset's input or a sample of it. `k` is 0 for a method without k.
FitResult fit_with_restarts(const Method& method, const Dataset& dataset, InputView points, size_t k);

}  // namespace pgc
