#include "pipeline/sparse/sparse_graph.h"

#include "preprocessing/sparse/sparse_projection.h"
#include "runtime/parallel.h"

namespace pgc {
namespace {

struct SparseNeighbor {
  auto operator<=>(const SparseNeighbor&) const = default;

  double distance = INFINITY;
  uint32_t point = UINT32_MAX;
};

// A row per point, each a max-heap. A neighbor that was not found has the default values.
BasicMatrix<SparseNeighbor> search_neighbors(const SparseDataset& dataset, size_t neighbor_count) {
  const SparseMatrix& points = dataset.points;
  const SparseMatrix postings = points.transpose();
  const bool is_normalized = dataset.weighting.is_normalized();
  Buffer<double> squared_norms(dataset.size());
  parallel_for(dataset.size(), points.estimate_row_cost(4),
               [&](size_t i) { squared_norms[i] = points.get_row(i).compute_squared_norm(); });
  BasicMatrix<SparseNeighbor> neighbors(dataset.size(), neighbor_count, {});
  const ChunkPartition chunks(dataset.size(), 8 * dataset.size());
  run_parallel_tasks(chunks.size(), [&](size_t chunk) {
    Buffer<double> products(dataset.size(), 0.0);
    for (size_t i = chunks[chunk].begin; i < chunks[chunk].end; ++i) {
      check_for_interrupts();
      accumulate_sparse_product(points.get_row(i), postings, products.data());
      const std::span heap = neighbors.get_row(i);
      // Skips the square root for most points. The norms are 1 within the precision of floats.
      double min_product = is_normalized ? 0 : -INFINITY;
      for_each_index({0, dataset.size()}, 8, [&](uint32_t j) {
        const double product = std::exchange(products[j], 0.0);
        if (product <= min_product || j == i) return;
        const SparseNeighbor candidate{
            compute_sparse_distance(product, squared_norms[i], squared_norms[j], is_normalized), j};
        if (candidate >= heap.front()) return;
        std::ranges::pop_heap(heap);
        heap.back() = candidate;
        std::ranges::push_heap(heap);
        if (is_normalized) min_product = std::max(0.0, 1 - heap.front().distance - 1e-6);
      });
    }
  });
  return neighbors;
}

}  // namespace

double estimate_sparse_graph_cost(const SparseDataset& dataset) {
  const Buffer<uint32_t> counts = dataset.points.count_column_entries(dataset.size());
  const auto square = [](size_t count) { return static_cast<double>(count) * static_cast<double>(count); };
  return square(dataset.size()) +
         parallel_sum(counts.size(), 2, [&](size_t term) { return square(counts[term]); });
}

SparseDistanceMatrix find_sparse_neighbors(const SparseDataset& dataset, size_t neighbor_count) {
  const ProgressPhase phase("finding neighbors");
  neighbor_count = std::min(neighbor_count, dataset.size());
  const BasicMatrix<SparseNeighbor> neighbors = search_neighbors(dataset, neighbor_count);
  Buffer<DistanceEntry> pairs;
  for_each_index({0, dataset.size()}, neighbor_count * (64 + neighbor_count), [&](uint32_t i) {
    for (const auto [distance, j] : neighbors.get_row(i)) {
      // A mutual pair is listed once, because its two distances can differ by rounding.
      if (j != UINT32_MAX &&
          (i < j || !std::ranges::contains(neighbors.get_row(j), i, &SparseNeighbor::point)))
        pairs.push_back({i, j, distance});
    }
  });
  SparseDistanceMatrix matrix;
  matrix.get_item_name = [](size_t point) { return concat("distinct row ", point + 1); };
  matrix.assign(dataset.size(), std::move(pairs));
  return matrix;
}

}  // namespace pgc
