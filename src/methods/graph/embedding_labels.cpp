#include "methods/graph/embedding_labels.h"

#include "methods/kmeans/initialization.h"
#include "methods/kmeans/lloyd.h"
#include "preprocessing/metric_transform.h"

namespace pgc::graph {

Buffer<int32_t> label_embedding(const LaplacianEigenpairs& pairs, Buffer<double> node_weights, size_t k) {
  const size_t node_count = node_weights.size();
  const size_t dims = std::min(k, pairs.values.size());
  Matrix rows(node_count, dims);
  parallel_for(node_count, 32 + 4 * dims, [&](size_t node) {
    std::copy_n(pairs.get_row(node), dims, rows[node]);
    normalize_vector(rows[node], dims);
  });
  const Points points(std::move(rows), std::move(node_weights));
  const std::unique_ptr<kmeans::AssignmentBackend> backend = kmeans::create_backend(points);
  SplitMix64 random(0);
  // The clusters of an embedding are compact, so a few restarts suffice.
  const size_t restart_count = std::clamp<size_t>(32 / k, 1, 3);
  Buffer<int32_t> best_labels;
  double best_objective = 0;
  for (size_t restart = 0; restart < restart_count; ++restart) {
    const std::unique_ptr<kmeans::Partition> partition =
        backend->create_partition(kmeans::KMeansPlusPlus(*backend, k).select_centers(k, random));
    const double objective =
        kmeans::run_lloyd(*partition, {.max_iterations = 50, .tolerance = 1e-4, .is_trial = true}).objective;
    if (restart > 0 && objective >= best_objective) continue;
    best_objective = objective;
    best_labels = partition->release_labels();
  }
  return best_labels;
}

size_t estimate_labeling_bytes(size_t node_count, size_t k) {
  const MetricSpace space{.numeric_dims = std::min(k, kMaxEigenpairCount)};
  return node_count * (space.dims() + 1) * sizeof(double) +
         kmeans::estimate_partition_bytes(node_count, k, space);
}

}  // namespace pgc::graph
