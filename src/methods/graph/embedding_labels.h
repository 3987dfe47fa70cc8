// Converts eigenvectors to clusters: k-means on the unit-length rows (Ng, Jordan and Weiss, 2002).
#pragma once

#include "linalg/sparse_eigensolver.h"

namespace pgc::graph {

// For each node, a label below `k`, from the first `k` eigenvectors or as many as `pairs` has.
Buffer<int32_t> label_embedding(const LaplacianEigenpairs& pairs, Buffer<double> node_weights, size_t k);

size_t estimate_labeling_bytes(size_t node_count, size_t k);

}  // namespace pgc::graph
