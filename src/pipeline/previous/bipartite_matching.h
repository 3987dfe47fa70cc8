// Maximum-weight matching of a sparse bipartite graph: the Hungarian method (Kuhn, 1955) with shortest
// augmenting paths.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/buffer.h"

namespace pgc {

inline constexpr int32_t kUnmatched = -1;

struct MatchingEdge {
  uint32_t left;
  uint32_t right;
  double weight;
};

// For each left vertex, the index of its matched edge, or kUnmatched. `edges` must be sorted by `left` and
// have positive weights.
Buffer<int32_t> find_max_weight_matching(std::span<const MatchingEdge> edges, size_t left_count,
                                         size_t right_count);

}  // namespace pgc
