// A matrix of floats in compressed sparse row (CSR) format, and its product with a dense block.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/buffer.h"

namespace pgc {

struct SparseVector {
  const uint32_t* indices;
  const float* values;
  size_t size;

  double compute_squared_norm() const;
};

struct SparseMatrix {
  size_t row_count() const { return offsets.size() - 1; }
  size_t entry_count() const { return indices.size(); }
  SparseVector get_row(size_t row) const {
    return {indices.data() + offsets[row], values.data() + offsets[row], offsets[row + 1] - offsets[row]};
  }
  // In CPU cycles, for a row of the mean length.
  size_t estimate_row_cost(size_t cost_per_entry) const {
    return 32 + cost_per_entry * (1 + entry_count() / offsets.size());
  }

  // Appends to the row that the next finish_row() completes.
  void add_entry(size_t column, float value) {
    indices.push_back(static_cast<uint32_t>(column));
    values.push_back(value);
  }
  void finish_row() { offsets.push_back(indices.size()); }
  void append_row(SparseVector row);

  // The number of entries of each column in the first `leading_row_count` rows.
  Buffer<uint32_t> count_column_entries(size_t leading_row_count) const;
  // The indices within each row of the result are ascending.
  SparseMatrix transpose() const;

  size_t column_count = 0;
  Buffer<size_t> offsets = Buffer<size_t>(1, 0);
  Buffer<uint32_t> indices = {};
  Buffer<float> values = {};
};

// Writes the first `column_count` elements of the product of `vector` and the row-major `block`, whose rows
// are `stride` floats apart. `column_count` must be a multiple of kBlockAlignment.
void multiply_sparse_vector(SparseVector vector, const float* block, size_t stride, size_t column_count,
                            float* output);

// Adds the product of `vector` and `matrix` to `sums`, which has matrix.column_count elements. The indices
// within each row of `matrix` must be ascending. The result is identical on every CPU.
void accumulate_sparse_product(SparseVector vector, const SparseMatrix& matrix, double* sums);

}  // namespace pgc
