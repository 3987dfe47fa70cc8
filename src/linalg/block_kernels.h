// Float32 kernels on blocks of vectors. A block is row-major, with a row per node and a column per vector.
#pragma once

#include "linalg/weighted_graph.h"

namespace pgc {

// The column count of a block is a multiple of this.
inline constexpr size_t kBlockAlignment = 8;

// Of the update output = laplacian * D^-1 L input + input * `input` + output * `output`.
struct RecurrenceCoefficients {
  float laplacian = 1;
  float input = 0;
  // If 0, the output need not be initialized.
  float output = 0;
};

// Updates the rows `nodes` of `output`, which must not overlap `input`. L is the Laplacian of `graph`, and D
// the diagonal matrix of its volumes.
void apply_laplacian(const WeightedGraph& graph, IndexRange nodes, RecurrenceCoefficients coefficients,
                     size_t column_count, const float* input, float* output);

// A matrix whose element (i, j) is values[i * row_stride + j * column_stride].
struct StridedMatrix {
  const float* values;
  size_t row_count;
  size_t column_count;
  size_t row_stride;
  size_t column_stride;
};

// Writes the block `left` * `right`. The block `right` has left.column_count rows.
void multiply_block(StridedMatrix left, const float* right, size_t column_count, float* output);

}  // namespace pgc
