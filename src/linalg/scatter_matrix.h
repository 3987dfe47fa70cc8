// The sum of the outer products of many vectors, on all threads.
#pragma once

#include "linalg/scatter_accumulator.h"
#include "runtime/parallel.h"

namespace pgc {

// write_vector(i, out) writes the `dims` elements of vector i.
template <class WriteVector>
Matrix compute_scatter_matrix(size_t vector_count, size_t dims, const WriteVector& write_vector) {
  const ChunkPartition chunks(vector_count, 8 + dims * dims / 8, 8);
  Matrix triangles(chunks.size(), ScatterAccumulator::get_triangle_size(dims), 0.0);
  run_parallel_tasks(chunks.size(), [&](size_t chunk) {
    ScatterAccumulator accumulator(dims, chunks[chunk].size());
    for_each_index(chunks[chunk], 16 + 2 * dims,
                   [&](size_t i) { write_vector(i, accumulator.append_vector(triangles[chunk])); });
    accumulator.flush(triangles[chunk]);
  });
  Matrix scatter(dims, dims, 0.0);
  for (size_t chunk = 0; chunk < chunks.size(); ++chunk) add_triangle(triangles[chunk], dims, scatter[0]);
  return scatter;
}

}  // namespace pgc
