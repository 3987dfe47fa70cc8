// Warm start from the centers of the `previous` model.
#pragma once

#include "model/model.h"

namespace pgc {

// Fits from the centers of `previous`. Falls back to a cold start if that is significantly better or a warm
// start is impossible.
FitResult fit_with_warm_start(const Model& previous, const Method& method, const Dataset& dataset);

}  // namespace pgc
