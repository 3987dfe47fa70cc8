#include "linalg/sparse_matrix.h"

namespace pgc {

double SparseVector::compute_squared_norm() const {
  double sum = 0;
  for (size_t i = 0; i < size; ++i) sum += double{values[i]} * values[i];
  return sum;
}

void SparseMatrix::append_row(SparseVector row) {
  indices.append({row.indices, row.size});
  values.append({row.values, row.size});
  finish_row();
}

Buffer<uint32_t> SparseMatrix::count_column_entries(size_t leading_row_count) const {
  Buffer<uint32_t> counts(column_count, 0);
  for_each_index({0, offsets[leading_row_count]}, 8, [&](size_t entry) { ++counts[indices[entry]]; });
  return counts;
}

SparseMatrix SparseMatrix::transpose() const {
  SparseMatrix result{row_count(), Buffer<size_t>(column_count + 1, 0), Buffer<uint32_t>(entry_count()),
                      Buffer<float>(entry_count())};
  // offsets[column + 1] starts at the column's first entry, and advances to its end.
  const Buffer<uint32_t> counts = count_column_entries(row_count());
  for_each_index({1, std::max<size_t>(1, column_count)}, 2, [&](size_t column) {
    result.offsets[column + 1] = result.offsets[column] + counts[column - 1];
  });
  for_each_index({0, row_count()}, estimate_row_cost(64), [&](size_t row) {
    for (size_t entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
      const size_t destination = result.offsets[indices[entry] + 1]++;
      result.indices[destination] = static_cast<uint32_t>(row);
      result.values[destination] = values[entry];
    }
  });
  return result;
}

}  // namespace pgc
