#include "methods/soft/expectation_step.h"

#include "methods/soft/kernels/tile.h"
#include "runtime/parallel.h"

namespace pgc::soft {
namespace {

// Each chunk has its own statistics, so limit the chunk count to keep their size small relative to the
// points.
ChunkPartition partition_points(const FeatureLayout& layout, size_t point_count, size_t cluster_count) {
  const size_t max_chunk_count =
      point_count * layout.space.dims() / (4 * SufficientStatistics::get_value_count(layout, cluster_count));
  return {point_count, cluster_count * layout.estimate_cycles(),
          std::clamp<size_t>(max_chunk_count, 2, ChunkPartition::kMaxChunks),
          Tile::compute_capacity(layout, cluster_count)};
}

void accumulate_chunk(const SoftState& model, const Points& points, IndexRange chunk,
                      const ExpectationOptions& options, const FeatureLayout& layout,
                      const MutableSufficientStatistics& statistics) {
  Tile tile(model, chunk.size(), Tile::Mode::fitting);
  for (size_t first = chunk.begin; first < chunk.end; first += tile.get_capacity()) {
    const size_t row_count = std::min(tile.get_capacity(), chunk.end - first);
    tile.compute_costs(points[first], &points.weights[first], row_count,
                       std::min(row_count, chunk.end - first - row_count));
    if (options.labels != nullptr) tile.assign_labels(options.labels + first);
    if (options.fixed_labels != nullptr) {
      tile.accumulate_labels(options.fixed_labels + first, statistics);
    } else {
      tile.accumulate_memberships(statistics, options.for_report || model.requires_cost_sums());
    }
    if (options.with_moments) tile.add_moments(layout, statistics);
    if (options.for_report)
      statistics.get_objective() += model.compute_constant_objective(points, {first, first + row_count});
  }
}

}  // namespace

Buffer<double> run_expectation_step(const SoftState& model, const Points& points,
                                    const ExpectationOptions& options) {
  const FeatureLayout& layout = options.layout != nullptr ? *options.layout : model.get_layout();
  const size_t value_count = SufficientStatistics::get_value_count(layout, model.get_component_count());
  const ChunkPartition chunks = partition_points(layout, points.size(), model.get_component_count());
  // The padding prevents false sharing between threads.
  const size_t stride = value_count + 16;
  Buffer<double> sums(chunks.size() * stride, 0.0);
  run_parallel_tasks(chunks.size(), [&](size_t chunk_index) {
    accumulate_chunk(model, points, chunks[chunk_index], options, layout,
                     MutableSufficientStatistics(layout, {&sums[chunk_index * stride], value_count}));
  });
  for (size_t chunk_index = 1; chunk_index < chunks.size(); ++chunk_index)
    for_each_index({0, value_count}, 2, [&](size_t i) { sums[i] += sums[chunk_index * stride + i]; });
  sums.resize(value_count);
  check_for_interrupts();
  return sums;
}

size_t estimate_expectation_bytes(const FeatureLayout& layout, size_t point_count, size_t cluster_count) {
  return partition_points(layout, point_count, cluster_count).size() *
             SufficientStatistics::get_value_count(layout, cluster_count) * sizeof(double) +
         Tile::estimate_bytes(layout, cluster_count);
}

}  // namespace pgc::soft
