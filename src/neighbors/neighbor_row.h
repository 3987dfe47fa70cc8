// The nearest points found so far by an exact search, in ascending order of distance and then of index.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

namespace pgc {

// A view of two arrays of the same nonzero length.
struct NeighborRow {
  std::span<uint32_t> neighbors;
  std::span<double> reduced_distances;

  void clear() const {
    std::ranges::fill(neighbors, UINT32_MAX);
    std::ranges::fill(reduced_distances, std::numeric_limits<double>::infinity());
  }
  // The maximum reduced distance that insert() accepts. Once the row is full of zeros this is negative, or a
  // search among coincident points would be quadratic.
  double get_radius() const { return reduced_distances.back() > 0 ? reduced_distances.back() : -1; }
  void insert(uint32_t neighbor, double reduced_distance) const {
    const auto precedes = [&](size_t i) {
      return reduced_distance < reduced_distances[i] ||
             (reduced_distance == reduced_distances[i] && neighbor < neighbors[i]);
    };
    size_t i = neighbors.size() - 1;
    if (!precedes(i)) return;
    for (; i > 0 && precedes(i - 1); --i) {
      neighbors[i] = neighbors[i - 1];
      reduced_distances[i] = reduced_distances[i - 1];
    }
    neighbors[i] = neighbor;
    reduced_distances[i] = reduced_distance;
  }
};

}  // namespace pgc
