#include "methods/graph/eigengap.h"

#include <algorithm>
#include <cmath>

namespace pgc::graph {

size_t select_k_by_eigengap(std::span<const double> eigenvalues, size_t component_count, size_t node_count) {
  // Smaller eigenvalues are rounding error.
  constexpr double kMinEigenvalue = 1e-13;
  // The factor by which the eigenvalues of a curve grow when their index doubles. In D dimensions it is
  // 2^(2/D).
  constexpr double kMaxGrowth = 4;
  const auto compute_ratio = [&](size_t upper, size_t lower) {
    return std::max(eigenvalues[upper], kMinEigenvalue) / std::max(eigenvalues[lower], kMinEigenvalue);
  };
  // For sampling error.
  const double margin = 1.2 + 4 / std::sqrt(static_cast<double>(node_count));
  const size_t last = eigenvalues.size() - 1;
  const size_t middle = (component_count + last) / 2;
  size_t selected_k = component_count;
  for (size_t k = component_count + 1; k <= last; ++k) {
    const double gap = compute_ratio(k, k - 1);
    // The gap under test counts only as much as the largest other one.
    double other_gap = 1;
    for (size_t j = middle + 1; j <= last; ++j)
      other_gap = std::max(other_gap, j == k ? 1 : compute_ratio(j, j - 1));
    const double excess = k > middle ? std::max(1.0, gap / other_gap) : 1;
    const double growth = std::min(kMaxGrowth, compute_ratio(last, middle) / excess);
    // Each of the clusters found so far has about this many smaller nonzero eigenvalues. Symmetry makes them
    // occur in pairs.
    const double index = static_cast<double>(k - selected_k) / static_cast<double>(selected_k);
    if (gap > margin * std::pow(growth, std::min(1.0, std::log2(1 + 2 / index)))) selected_k = k;
  }
  return selected_k;
}

}  // namespace pgc::graph
