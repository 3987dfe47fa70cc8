// The choice between the exact and the approximate nearest-neighbor search.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace pgc {

// `automatic` is exact unless the input is large and a k-d tree would degrade to a linear scan. `approximate`
// is still exact for precomputed distances.
enum class NeighborSearch : uint8_t { automatic, exact, approximate };
inline constexpr std::array<std::string_view, 3> kNeighborSearchNames{"auto", "exact", "approximate"};

}  // namespace pgc
