// Dense points that are stored as the floats of their input, and encoded whenever they are read. They take
// half the memory of Points, and yield exactly the same doubles.
#pragma once

#include "distance/points.h"

namespace pgc {

// Gives a vector unit norm: value / max_magnitude * inverse_norm.
struct Normalization {
  double max_magnitude = 1;
  double inverse_norm = 1;
};

// All coordinates are numeric.
struct CompactPoints {
  // Coordinate j is (values[i][j] - offsets[j]) * factors[j], and then normalized.
  void decode_point(size_t index, double* out) const;
  // The result refers to these points instead of copying their values.
  CompactPoints select_subset(Buffer<uint32_t> indices) const;
  // Reuses the storage of `values`. Not for a subset.
  Points widen() &&;

  Float32Matrix values;
  Buffer<double> weights;
  MetricSpace space = {};
  // Indexed by dimension. Both are empty if the points are not scaled.
  Buffer<double> offsets = {};
  Buffer<double> factors = {};
  // Indexed by point; empty if the points are not normalized.
  Buffer<Normalization> normalizations = {};
  // For a subset, whose `values` has no rows: the points that it refers to, and its indices among them.
  const CompactPoints* superset = nullptr;
  Buffer<uint32_t> superset_indices = {};

 private:
  void decode_values(size_t index, const float* row, double* out) const;
};

}  // namespace pgc
