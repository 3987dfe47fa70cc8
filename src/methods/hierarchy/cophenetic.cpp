#include "methods/hierarchy/cophenetic.h"

#include <cmath>

#include "methods/hierarchy/column_blocks.h"
#include "methods/hierarchy/distance_row_kernels.h"
#include "runtime/parallel.h"

namespace pgc::hierarchy {
namespace {

enum CopheneticSum : uint8_t {
  weight_sum,
  distance_sum,
  height_sum,
  squared_distance_sum,
  squared_height_sum,
  product_sum,
  sum_count
};

// The points in dendrogram order. The lowest common ancestor of two leaves is the maximum of
// `boundary_merges` over the boundaries between them.
struct LeafOrder {
  LeafOrder(const MergeTree& tree, InputView points)
      : order(points.size()),
        weights(MetricSpace::get_padded_count(points.size()), 0.0),
        boundary_merges(points.size(), 0) {
    const Buffer<uint32_t> offsets = tree.get_leaf_offsets();
    const double total_weight = parallel_sum(points.size(), 1, [&](size_t i) { return points.weights[i]; });
    parallel_for(points.size(), 32, [&](size_t i) {
      order[offsets[i]] = i;
      weights[offsets[i]] = points.weights[i] / total_weight;
    });
    parallel_for(tree.merges.size(), 32,
                 [&](size_t s) { boundary_merges[offsets[tree.merges[s].right]] = s; });
    unit_weight = 1 / total_weight;
  }

  Buffer<uint32_t> order;
  // Fractions of the total weight, so that the sums stay finite.
  Buffer<double> weights;
  double unit_weight;
  Buffer<uint32_t> boundary_merges;
};

// Adds to `sums` the pairs of the point at `leaf_index` with itself and with all later leaves.
void add_pairs(const MergeTree& tree, const LeafOrder& leaves, const ColumnBlocks& blocks, size_t leaf_index,
               double* sums) {
  const double weight = leaves.weights[leaf_index];
  sums[weight_sum] += weight * std::max(0.0, weight - leaves.unit_weight) / 2;
  alignas(64) std::array<double, ColumnBlocks::kBlockSize> row;
  uint32_t merge_index = 0;
  for_each_index({leaf_index / ColumnBlocks::kBlockSize, blocks.block_count()}, blocks.get_block_cost() + 512,
                 [&](size_t block_index) {
                   blocks.compute_distances(leaves.order[leaf_index], blocks[block_index], row.data());
                   std::array<double, sum_count> block_sums{};
                   const IndexRange range = blocks[block_index];
                   for (size_t other = std::max(range.begin, leaf_index + 1); other < range.end; ++other) {
                     merge_index = std::max(merge_index, leaves.boundary_merges[other]);
                     const double other_weight = leaves.weights[other];
                     const double distance = row[other - range.begin];
                     const double height = tree.merges[merge_index].height;
                     block_sums[weight_sum] += other_weight;
                     block_sums[distance_sum] += other_weight * distance;
                     block_sums[height_sum] += other_weight * height;
                     block_sums[squared_distance_sum] += other_weight * distance * distance;
                     block_sums[squared_height_sum] += other_weight * height * height;
                     block_sums[product_sum] += other_weight * distance * height;
                   }
                   for (size_t sum = 0; sum < sum_count; ++sum) sums[sum] += weight * block_sums[sum];
                 });
}

}  // namespace

double compute_cophenetic_correlation(const MergeTree& tree, InputView points) {
  ProgressPhase phase("computing cophenetic correlation");
  const LeafOrder leaves(tree, points);
  ColumnBlocks blocks(points);
  blocks.assign(leaves.order);
  std::atomic<size_t> completed_count{0};
  const size_t cost = blocks.block_count() * (blocks.get_block_cost() + 512) / 2;
  Buffer<double> sums =
      parallel_sums(points.size(), cost, sum_count, [&](IndexRange leaf_range, double* partial) {
        for (size_t leaf_index = leaf_range.begin; leaf_index < leaf_range.end; ++leaf_index)
          add_pairs(tree, leaves, blocks, leaf_index, partial);
        phase.set_progress(static_cast<double>(completed_count += leaf_range.size()) /
                           static_cast<double>(points.size()));
      });
  const auto get_mean = [&](CopheneticSum sum) { return sums[sum] / sums[weight_sum]; };
  const auto get_stddev = [&](CopheneticSum linear, CopheneticSum squared) {
    const double variance = get_mean(squared) - get_mean(linear) * get_mean(linear);
    return variance > 1e-13 * get_mean(squared) ? std::sqrt(variance) : std::nan("");
  };
  const double covariance = get_mean(product_sum) - get_mean(distance_sum) * get_mean(height_sum);
  return std::clamp(covariance / get_stddev(distance_sum, squared_distance_sum) /
                        get_stddev(height_sum, squared_height_sum),
                    -1.0, 1.0);
}

}  // namespace pgc::hierarchy
