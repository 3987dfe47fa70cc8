// Precomputed distances between items numbered from 0, as a symmetric matrix in compressed sparse row (CSR)
// format.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>

#include "runtime/buffer.h"

namespace pgc {

struct DistanceEntry {
  uint32_t a;
  uint32_t b;
  double distance;
};

struct SparseDistanceMatrix {
  // The neighbors of item i, in ascending order and excluding i, are at row_offsets[i] .. row_offsets[i + 1].
  // Each pair is stored in both directions.
  Buffer<size_t> row_offsets;
  Buffer<uint32_t> neighbors;
  Buffer<double> distances;
  // False if the source had no distance column. Every element of `distances` is then 1.
  bool has_distance_column = true;
  // Of the SQL type from which `distances` were read.
  uint8_t significand_bits = std::numeric_limits<double>::digits;
  // For error messages. Must be thread-safe.
  std::function<std::string(size_t item)> get_item_name;

  size_t get_item_count() const { return row_offsets.size() - 1; }
  // Infinite for a missing pair.
  double get_distance(size_t a, size_t b) const;
  // Throws if a pair is missing. The message names the pair and `caller_name`.
  void require_complete(std::string_view caller_name) const;

  // Accepts `pairs` of distinct items in any order and direction, and throws if duplicates have different
  // distances. `get_item_name` must be set.
  void assign(size_t item_count, Buffer<DistanceEntry> pairs);
  // The submatrix of `items`, renumbered from 0. They must have no neighbors outside that range.
  SparseDistanceMatrix get_submatrix(IndexRange items) const;
};

}  // namespace pgc
