// The smallest eigenpairs of a graph's normalized Laplacian: L x = lambda D x, with D the diagonal matrix of
// the volumes.
//
// The graph is coarsened until a dense solver applies. On each finer level, the interpolated vectors are
// refined by Chebyshev-filtered subspace iteration (Zhou, Saad, Tiago and Chelikowsky, 2006). Unlike the
// Lanczos method, this finds repeated eigenvalues, and its cost does not grow as the eigenvalues approach 0,
// which they do on a long, thin graph.
#pragma once

#include "linalg/weighted_graph.h"

namespace pgc {

// The dense solver of the coarsest level is not interruptible, and its size is proportional to this.
inline constexpr size_t kMaxEigenpairCount = 128;

struct LaplacianEigenpairs {
  // Ascending, from 0 to 2. The first is 0, with a constant vector.
  Buffer<double> values;
  // Row-major, with `stride` elements per node. The first values.size() columns are the eigenvectors, which
  // are orthonormal in the inner product of D.
  Buffer<float> vectors;
  size_t stride = 0;
  // On the finest level.
  size_t iteration_count = 0;
  bool converged = true;

  const float* get_row(size_t node) const { return vectors.data() + node * stride; }
};

// Returns min(count, graph.size(), kMaxEigenpairCount) pairs. `graph` must be connected, with volumes between
// 1e-30 and 1e30. The iteration stops when the eigenvalues change by a few percent, which suffices for an
// embedding. They are upper bounds, which can be loose on a large, thin graph.
LaplacianEigenpairs compute_laplacian_eigenpairs(const WeightedGraph& graph, size_t count);

// Peak memory, including the result but not the graph.
size_t estimate_eigensolver_bytes(size_t node_count, size_t stored_edge_count, size_t count);

}  // namespace pgc
