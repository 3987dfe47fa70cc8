// The exact nearest-neighbor graph of sparse points, through an inverted index.
#pragma once

#include "distance/sparse_distance_matrix.h"
#include "preprocessing/sparse/sparse_dataset.h"

namespace pgc {

// The number of multiplications and comparisons of find_sparse_neighbors().
double estimate_sparse_graph_cost(const SparseDataset& dataset);

// The distances from each point to its `neighbor_count` nearest others. Normalized points are neighbors only
// if their cosine is positive.
SparseDistanceMatrix find_sparse_neighbors(const SparseDataset& dataset, size_t neighbor_count);

}  // namespace pgc
