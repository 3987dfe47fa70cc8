// The SIMD kernels of FastScanIndex. Lengths are in the units of a EuclideanEmbedding.
#pragma once

#include <bit>

#include "neighbors/graph/distance_codes.h"
#include "neighbors/quantized_vectors.h"

namespace pgc::ivf {

// The number of points that one table lookup serves.
inline constexpr size_t kShellSize = 64;
// Filters collect this many results in a bit mask, which is faster than a branch or a compaction for each.
inline constexpr size_t kWordSize = 64;
// A table has an entry for each 4-bit code.
inline constexpr size_t kTableSize = 16;

// The nearest integer modulo 256, if |value| < 2^22.
inline uint8_t round_to_byte(float value) {
  return static_cast<uint8_t>(std::bit_cast<uint32_t>(value + 0x1.8p23F));
}

// The range of the distances from some members of a cell to its centroid. `min` is positive.
struct RadiusRange {
  float min;
  float max;
};

struct ShellRadii {
  RadiusRange range;
  float median;
};

// Up to kShellSize members of a cell, with consecutive distances to its centroid.
struct Shell {
  ShellRadii radii;
  // For each table, the code of each point.
  const uint8_t* codes;
  // For each point, the inner product of the centroid and the quantized direction.
  const float* offsets;
  size_t point_count;
};

// Each array is padded to whole panels.
struct QueryBatchView {
  size_t table_count;
  // The factor of the queries in the tables.
  float table_scale;
  // The score of a point per unit of the query's projection on its direction.
  float score_factor;
  // The variance of a score per unit of the query's squared distance to the centroid.
  float variance_factor;
  float max_cosine;
  // For each query, its product with each code of each table.
  const uint8_t* tables;
  // For each query, the squared distance of its last candidate, or infinity.
  const float* squared_radii;
};

// The queries of a batch that scan a cell. Each array has kPanelSize elements of padding.
struct ActiveQueries {
  // The query is in the low 16 bits, and the shift of its scores in the next 8.
  int32_t* selections;
  // The squared distance to the centroid minus the squared radius.
  float* excesses;
  // The distance to the centroid times max_cosine.
  float* max_projections;
  // The shift minus the margin for the error of a score.
  float* score_offsets;
  size_t count;
  // The maximum of `max_projections`. Beyond this radius, a query that skips a shell skips all further ones.
  float max_projection;
};

// A query of a batch and a point of a shell.
struct ShellPair {
  uint16_t query;
  uint16_t lane;
};

// Sets `active` to the queries that have a point within their radius, if it lies in `radii` and the cosine of
// its angle at the centroid is batch.max_cosine. `codes` has the distance from each query to the centroid.
void select_active_queries(const QueryBatchView& batch, std::span<const DistanceCode> codes,
                           RadiusRange radii, ActiveQueries& active);

struct ShellScanResult {
  size_t scanning_query_count;
  size_t pair_count;
};

// Applies the same test to the median radius of `shell`, and stores the pairs whose estimated distance may be
// within the query's radius. `selections` and `masks` are scratch arrays of active.count + kPanelSize
// elements.
ShellScanResult scan_shell(const QueryBatchView& batch, const ActiveQueries& active, const Shell& shell,
                           int32_t* selections, uint64_t* masks, ShellPair* pairs);

// Stores the code that VectorPanels computes for each of `pairs`, which are relative to the rows
// `first_query` and `first_point` of `vectors`.
void compute_pair_codes(const QuantizedVectors& vectors, size_t first_query, size_t first_point,
                        std::span<const ShellPair> pairs, DistanceCode* codes);

}  // namespace pgc::ivf
