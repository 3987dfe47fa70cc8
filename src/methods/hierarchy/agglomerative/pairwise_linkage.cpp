#include "methods/hierarchy/agglomerative/pairwise_linkage.h"

#include <cmath>

#include "methods/hierarchy/distance_row_kernels.h"
#include "runtime/parallel.h"

namespace pgc::hierarchy {

PairwiseLinkage::PairwiseLinkage(InputView points, const MergeForest& forest, double beta)
    : points_(points), forest_(forest), alpha_((1 - beta) / 2), blocks_(points) {}

// Duplicate rows merge first, one at a time. Under flexible linkage each such merge maps the factor f on
// their distance to all other clusters to alpha * (f + 1). A point represents `weight` - 1 of these merges.
double PairwiseLinkage::get_point_coefficient(double weight) const {
  if (forest_.linkage != Linkage::flexible || weight <= 1) return 1;
  if (alpha_ == 1) return std::min(weight, 1e20);
  const double fixed_point = alpha_ / (1 - alpha_);
  return fixed_point + (1 - fixed_point) * std::pow(alpha_, weight - 1);
}

void PairwiseLinkage::assign_clusters(std::span<const ClusterSlot> clusters) {
  point_indices_.clear();
  slots_.clear();
  coefficients_.clear();
  offsets_.assign(1, 0);
  struct StackEntry {
    uint32_t node;
    double coefficient;
  };
  Buffer<StackEntry> stack;
  InterruptPoller poller;
  for (const ClusterSlot& cluster : clusters) {
    for (stack.push_back({cluster.node, 1}); !stack.empty(); poller.add_cost(64)) {
      const StackEntry entry = stack.back();
      stack.resize(stack.size() - 1);
      if (entry.node < points_.size()) {
        point_indices_.push_back(entry.node);
        slots_.push_back(cluster.slot);
        coefficients_.push_back(entry.coefficient * get_point_coefficient(points_.weights[entry.node]));
        continue;
      }
      const Merge& merge = forest_.tree.merges[entry.node - points_.size()];
      for (const uint32_t child : {merge.left, merge.right}) {
        // A coefficient below 1e-150 changes no sum, and subnormal products would be slow.
        const double coefficient = entry.coefficient * forest_.coefficients[child];
        stack.push_back({child, coefficient < 1e-150 ? 0 : coefficient});
      }
    }
    offsets_.push_back(size());
  }
  blocks_.assign(point_indices_);
}

IndexRange PairwiseLinkage::get_point_range(uint32_t slot) const {
  const auto [begin, end] = std::equal_range(slots_.begin(), slots_.end(), slot);
  return {static_cast<size_t>(begin - slots_.begin()), static_cast<size_t>(end - slots_.begin())};
}

// Converts reduced distances in place to the terms whose sum or maximum is the linkage distance.
void PairwiseLinkage::convert_to_terms(double* reduced_distances, size_t count) const {
  if (forest_.linkage == Linkage::complete) return;
  if (!is_centroid_linkage(forest_.linkage)) return points_.space.to_distances(reduced_distances, count);
  for (size_t i = 0; points_.is_precomputed() && i < count; ++i) reduced_distances[i] *= reduced_distances[i];
}

// Sets `totals` to the linkage terms from the cluster at `cluster_range` to each point of `block_range`,
// which lies within one block.
void PairwiseLinkage::compute_cluster_terms(IndexRange cluster_range, IndexRange block_range,
                                            double* totals) const {
  const bool is_complete = forest_.linkage == Linkage::complete;
  const auto get_index = [&](size_t index) { return point_indices_[index]; };
  blocks_.compute_reduced_distances(get_index(cluster_range.begin), block_range, totals);
  convert_to_terms(totals, block_range.size());
  if (!is_complete && coefficients_[cluster_range.begin] != 1)
    combine_linear(totals, coefficients_[cluster_range.begin], totals, 0, 0, totals, block_range.size());
  blocks_.for_each_row(
      {cluster_range.begin + 1, cluster_range.end}, get_index, block_range, [&](size_t index, double* row) {
        convert_to_terms(row, block_range.size());
        if (is_complete) {
          combine_max(totals, row, totals, block_range.size());
        } else {
          combine_linear(totals, 1, row, coefficients_[index], 0, totals, block_range.size());
        }
      });
}

double PairwiseLinkage::reduce_terms(IndexRange other_range, const double* totals) const {
  double total = 0;
  if (forest_.linkage == Linkage::complete) {
    for (size_t i = 0; i < other_range.size(); ++i) total = std::max(total, totals[i]);
  } else {
    for (size_t i = 0; i < other_range.size(); ++i) total += totals[i] * coefficients_[other_range.begin + i];
  }
  return total;
}

double PairwiseLinkage::compute_distance(IndexRange a, IndexRange b, InterruptPoller& poller) const {
  if (std::pair(a.size(), a.begin) > std::pair(b.size(), b.begin)) std::swap(a, b);
  alignas(64) std::array<double, ColumnBlocks::kBlockSize> totals;
  double total = 0;
  for (IndexRange block_range{b.begin, b.begin}; block_range.end < b.end;
       block_range.begin = block_range.end) {
    block_range.end = std::min(b.end, blocks_[block_range.begin / ColumnBlocks::kBlockSize].end);
    compute_cluster_terms(a, block_range, totals.data());
    const double block_total = reduce_terms(block_range, totals.data());
    total = forest_.linkage == Linkage::complete ? std::max(total, block_total) : total + block_total;
    poller.add_cost(a.size() * blocks_.get_block_cost());
  }
  return total;
}

void PairwiseLinkage::compute_distance_row(IndexRange cluster_range, size_t count, Buffer<double>& scratch,
                                           double* row) const {
  scratch.resize(MetricSpace::get_padded_count(size()));
  const double* totals = scratch.data();
  parallel_for((count + ColumnBlocks::kBlockSize - 1) / ColumnBlocks::kBlockSize,
               cluster_range.size() * blocks_.get_block_cost(), [&](size_t block_index) {
                 compute_cluster_terms(cluster_range, blocks_[block_index],
                                       &scratch[blocks_[block_index].begin]);
               });
  if (offsets_.size() == size() + 1) {
    const bool is_complete = forest_.linkage == Linkage::complete;
    for_each_block({0, count}, 2,
                   [&, slots = slots_.data(), coefficients = coefficients_.data()](IndexRange block) {
                     for (size_t i = block.begin; i < block.end; ++i)
                       row[slots[i]] = is_complete ? totals[i] : totals[i] * coefficients[i];
                   });
    return;
  }
  InterruptPoller poller;
  for (size_t cluster = 0; offsets_[cluster] < count; ++cluster) {
    const IndexRange other_range{offsets_[cluster], offsets_[cluster + 1]};
    row[slots_[other_range.begin]] = reduce_terms(other_range, totals + other_range.begin);
    poller.add_cost(4 * other_range.size());
  }
}

}  // namespace pgc::hierarchy
