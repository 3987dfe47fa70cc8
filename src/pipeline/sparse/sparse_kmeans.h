// k-means on sparse points, and spherical k-means (Dhillon and Modha, 2001) if they are normalized.
#pragma once

#include "methods/method.h"
#include "preprocessing/sparse/sparse_dataset.h"
#include "preprocessing/sparse/sparse_projection.h"

namespace pgc {

// A fit without a reduction.
struct PrototypeFit {
  // Its state is a placeholder.
  FitResult fit;
  // A row per component.
  SparseMatrix centers;
};

// `start_labels` is empty, or a partition of the points that is continued unless a new one is clearly better.
// The labels of the result are those that the nearest of its centers gives.
PrototypeFit fit_sparse_kmeans(const SparseDataset& dataset, size_t k, const IterationOptions& options,
                               std::span<const int32_t> start_labels);

// Calls consume(point, distances) with the distances from each point to all `centers`, on any thread.
void for_each_center_distances(const SparseDataset& dataset, const SparseMatrix& centers,
                               const std::function<void(size_t, std::span<const double>)>& consume);

}  // namespace pgc
