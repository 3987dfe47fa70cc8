// Adjacency of precomputed distances: the neighbors of a point are those with an entry in the distance
// matrix.
#pragma once

#include "distance/input.h"
#include "runtime/parallel.h"

namespace pgc {

class PrecomputedNeighbors {
 public:
  explicit PrecomputedNeighbors(const PrecomputedItems& points)
      : points_(points),
        distance_matrix_(*points.distance_matrix),
        item_to_point_(distance_matrix_.get_item_count(), kAbsent) {
    parallel_for(points.item_indices.size(), 8, [&](size_t i) { item_to_point_[get_item_index(i)] = i; });
  }

  // Calls body(point) for each point, on all threads.
  template <class Body>
  void for_each_point(const Body& body) const {
    parallel_for(points_.item_indices.size(),
                 16 + 16 * distance_matrix_.neighbors.size() / (points_.item_indices.size() + 1), body);
  }

  // Calls body(neighbor index, reduced distance) for each neighbor of `point`.
  template <class Body>
  void for_each_neighbor(size_t point, const Body& body) const {
    const size_t item = get_item_index(point);
    for_each_index({distance_matrix_.row_offsets[item], distance_matrix_.row_offsets[item + 1]}, 16,
                   [&](size_t entry) {
                     const uint32_t other = item_to_point_[distance_matrix_.neighbors[entry]];
                     if (other != kAbsent) body(other, distance_matrix_.distances[entry]);
                   });
  }

 private:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  size_t get_item_index(size_t point) const { return points_.item_indices[point]; }

  const PrecomputedItems& points_;
  const SparseDistanceMatrix& distance_matrix_;
  Buffer<uint32_t> item_to_point_;
};

}  // namespace pgc
