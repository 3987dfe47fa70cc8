// The option `criterion` of cluster.kmeans, in terms of the within-cluster scatter matrix W and the
// between-cluster one B.
#pragma once

#include "methods/method.h"

namespace pgc::kmeans {

enum class Criterion : uint8_t { trace_w, det_w, trace_b_w_inv };

// Null for the default, 'trace_w', which is ordinary k-means.
std::unique_ptr<Method> create_criterion_method(OptionReader& options);

}  // namespace pgc::kmeans
