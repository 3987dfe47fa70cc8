// The optimization stage of UMAP: stochastic gradient descent on the positions of a weighted graph's
// vertices.
#pragma once

#include <cstdint>

#include "runtime/matrix.h"

namespace pgc {

inline constexpr size_t kMaxUmapDims = 100;

// Undirected, in compressed sparse row (CSR) format: both endpoints list an edge. Weights are in [0, 1].
struct FuzzyGraph {
  Buffer<size_t> offsets;
  Buffer<uint32_t> neighbors;
  Buffer<float> weights;
};

struct LayoutOptions {
  // Two positions at distance d have the similarity 1 / (1 + a * d^(2b)).
  float a;
  float b;
  // The factor of an edge's gradient. The original algorithm has 2, since it moves both endpoints.
  float attraction;
  // In the first epoch. It decreases linearly to 0.
  float learning_rate;
  size_t epoch_count;
};

// Improves `positions`, which has one row per vertex and at most kMaxUmapDims columns. The vertices must be
// in random order, and each must have an edge. The result depends on neither the thread count nor the SIMD
// target.
void optimize_layout(const FuzzyGraph& graph, const LayoutOptions& options, Matrix& positions);

}  // namespace pgc
