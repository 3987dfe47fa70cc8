// Selects k from the gaps in the spectrum of the normalized Laplacian (von Luxburg, 2007). A gap counts only
// if it exceeds those of a shape without clusters, whose eigenvalues grow as a power of their index.
#pragma once

#include <span>

namespace pgc::graph {

// A connected graph has at most this many clusters if k is omitted.
inline constexpr size_t kMaxEigengapK = 25;

// `eigenvalues` is ascending, and starts with a 0 for each of `component_count` components. Returns the
// position of the last significant gap, or `component_count` if there is none.
size_t select_k_by_eigengap(std::span<const double> eigenvalues, size_t component_count, size_t node_count);

}  // namespace pgc::graph
