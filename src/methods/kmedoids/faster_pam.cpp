#include "methods/kmedoids/faster_pam.h"

#include <bit>

#include "methods/kmedoids/swap_kernel.h"
#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kmedoids {
namespace {

// Number of candidates evaluated while a ClusterBlock is in the cache. The best swap of a batch is applied.
constexpr size_t kSwapBatchSize = 32;
// The two nearest distances and the weight.
constexpr size_t kValuesPerSlot = 3;

}  // namespace

FasterPam::FasterPam(InputView points, Input medoids)
    : points_(points), medoids_(std::move(medoids)), nearest_(points.size()), storage_(points) {
  const MedoidSearch search(medoids_);
  parallel_for(points.size(), search.get_cost(),
               [&](size_t i) { nearest_[i] = search.find_nearest_two(points, i); });
  build_blocks();
}

// Grouping the points by cluster makes each medoid's loss a contiguous sum, instead of FasterPAM's scattered
// updates.
void FasterPam::build_blocks() {
  const GroupedIndices members(points_.size(), medoids_.size(), [&](size_t i) { return nearest_[i].first; });
  const size_t dims = points_.dims();
  blocks_.clear();
  Buffer<uint32_t> first_members;
  size_t slot_count = 0;
  for (uint32_t cluster = 0; cluster < medoids_.size(); ++cluster) {
    const IndexRange member_range = members.get_range(cluster);
    for (size_t first_index = member_range.begin; first_index < member_range.end;
         first_index += ColumnBlock::kMaxPoints) {
      blocks_.push_back(
          {cluster, static_cast<uint32_t>(std::min(ColumnBlock::kMaxPoints, member_range.end - first_index)),
           slot_count});
      first_members.push_back(first_index);
      slot_count += MetricSpace::get_padded_count(blocks_.back().point_count);
    }
  }

  // Reserve capacity for the maximum padding, so that no swap causes a reallocation.
  const size_t max_slot_count = std::min(MetricSpace::get_padded_count(1) * points_.size(),
                                         points_.size() + MetricSpace::get_padded_count(1) * medoids_.size());
  storage_.reserve(max_slot_count);
  storage_.resize(slot_count);
  values_.reserve(kValuesPerSlot * max_slot_count);
  values_.resize(kValuesPerSlot * slot_count);
  objective_ = parallel_sum(blocks_.size(), ColumnBlock::kMaxPoints * (16 + 2 * dims), [&](size_t s) {
    const ClusterBlock& cluster_block = blocks_[s];
    const size_t stride = MetricSpace::get_padded_count(cluster_block.point_count);
    // Padding lanes repeat the first point with weight 0.
    const auto get_member = [&](size_t lane) {
      return members.get_indices()[first_members[s] + (lane < cluster_block.point_count ? lane : 0)];
    };
    double* nearest = &values_[kValuesPerSlot * cluster_block.first_slot];
    for (size_t lane = 0; lane < stride; ++lane) {
      const size_t i = get_member(lane);
      if (!points_.is_precomputed()) __builtin_prefetch(points_.get_dense()[i]);
      nearest[lane] = nearest_[i].first_reduced_distance;
      nearest[stride + lane] = nearest_[i].second_reduced_distance;
      nearest[2 * stride + lane] = lane < cluster_block.point_count ? points_.weights[i] : 0;
    }
    storage_.fill_block(cluster_block.first_slot, stride, points_, get_member);
    points_.space.to_distances(nearest, 2 * stride);
    double total = 0;
    for (size_t lane = 0; lane < cluster_block.point_count; ++lane)
      total += nearest[lane] * nearest[2 * stride + lane];
    return total;
  });
}

FasterPam::Swap FasterPam::find_best_swap(std::span<const uint32_t> candidates) const {
  const MetricSpace& space = points_.space;
  const auto get_candidate = [&](size_t c) { return candidates[c]; };
  // `sums` has one row per cluster with every candidate's loss, and a last row with the gains.
  const size_t cost_per_block =
      candidates.size() * (32 + points_.size() / blocks_.size() * estimate_distance_cost(points_));
  const Buffer<double> sums = parallel_sums(
      blocks_.size(), cost_per_block, (medoids_.size() + 1) * kSwapBatchSize,
      [&](IndexRange block, double* partial_sums) {
        for (size_t s = block.begin; s < block.end; ++s) {
          const size_t stride = MetricSpace::get_padded_count(blocks_[s].point_count);
          const InputBlock input_block = storage_.get_block(blocks_[s].first_slot, stride, {0, stride});
          const double* nearest = &values_[kValuesPerSlot * blocks_[s].first_slot];
          const auto accumulate_swap_cost = [&](size_t c, double* reduced_distances) {
            space.to_distances(reduced_distances, stride);
            const SwapCost swap_cost =
                compute_swap_cost(reduced_distances, nearest, nearest + stride, nearest + 2 * stride, stride);
            partial_sums[blocks_[s].cluster * kSwapBatchSize + c] += swap_cost.loss;
            partial_sums[medoids_.size() * kSwapBatchSize + c] += swap_cost.gain;
          };
          input_block.for_each_row(points_, {0, candidates.size()}, stride * estimate_distance_cost(points_),
                                   get_candidate, accumulate_swap_cost);
        }
      });

  Swap best;
  for (uint32_t medoid = 0; medoid < medoids_.size(); ++medoid) {
    for (size_t c = 0; c < candidates.size(); ++c) {
      const double change = sums[medoid * kSwapBatchSize + c] + sums[medoids_.size() * kSwapBatchSize + c];
      if (change < best.change) best = {change, medoid, candidates[c]};
    }
  }
  return best;
}

void FasterPam::apply_swap(const Swap& swap) {
  ++swap_count_;
  medoids_.replace_point(swap.medoid, points_, swap.candidate);
  const MedoidSearch search(medoids_);
  const auto removed_medoid = static_cast<int32_t>(swap.medoid);
  parallel_for_blocks(points_.size(), 32 + 8 * estimate_distance_cost(points_), [&](IndexRange block) {
    InterruptPoller poller;
    for (size_t i = block.begin; i < block.end; ++i) {
      NearestMedoids& nearest = nearest_[i];
      if (nearest.first == removed_medoid || nearest.second == removed_medoid ||
          points_.compute_reduced_distance(i, points_, swap.candidate) < nearest.second_reduced_distance) {
        nearest = search.find_nearest_two(points_, i);
        poller.add_cost(search.get_cost());
      }
    }
  });
  build_blocks();
}

bool FasterPam::run_swaps(std::span<const uint32_t> candidates, double tolerance, size_t max_swap_count) {
  const size_t batch_count = (candidates.size() + kSwapBatchSize - 1) / kSwapBatchSize;
  ProgressPhase phase("swapping medoids");
  for (size_t batch = 0, idle_batch_count = 0; idle_batch_count < batch_count;
       batch = (batch + 1) % batch_count) {
    check_for_interrupts();
    const Swap swap = find_best_swap(candidates.subspan(
        batch * kSwapBatchSize, std::min(kSwapBatchSize, candidates.size() - batch * kSwapBatchSize)));
    // A relative gain below 1e-12 may be rounding error, and two equal points would swap indefinitely.
    if (!(-swap.change > std::max(tolerance, 1e-12) * objective_)) {
      phase.set_progress(static_cast<double>(++idle_batch_count) / static_cast<double>(batch_count));
      continue;
    }
    if (swap_count_ >= max_swap_count) return false;
    apply_swap(swap);
    idle_batch_count = 0;
  }
  return true;
}

Buffer<uint32_t> FasterPam::select_candidates(size_t neighbor_count, bool include_distant) const {
  Buffer<double> reduced_distances(points_.size());
  parallel_for(points_.size(), 2,
               [&](size_t i) { reduced_distances[i] = nearest_[i].first_reduced_distance; });
  const Buffer<uint32_t> order = argsort(reduced_distances.data(), reduced_distances.size());
  // Sort by rank within the cluster, so that a batch spans all clusters and the most promising candidates
  // come first.
  Buffer<uint32_t> member_counts(medoids_.size(), 0);
  Buffer<uint64_t> rank_keys;
  // In high dimensions even the nearest points exceed this distance, so no distant candidates are added.
  const double min_step_distance = points_.space.to_distance(reduced_distances[order[order.size() / 2]]) / 4;
  Buffer<bool> has_short_steps(medoids_.size(), false);
  for_each_index({0, order.size()}, 32, [&](size_t index) {
    const int32_t cluster = nearest_[order[index]].first;
    const uint32_t rank = member_counts[cluster]++;
    if (include_distant && rank == neighbor_count)
      has_short_steps[cluster] =
          points_.space.to_distance(reduced_distances[order[index]]) < min_step_distance;
    // Selects the ranks that are powers of two or halfway between two of them.
    const bool is_distant =
        has_short_steps[cluster] && rank > neighbor_count && rank >> std::countr_zero(rank) <= 3;
    // Distant candidates sort first, since one long step replaces many short ones.
    if (is_distant || rank <= neighbor_count)
      rank_keys.push_back(pack_sort_key(is_distant ? std::countl_zero(rank) : 32 + rank, order[index]));
  });
  sort_keys(rank_keys);
  Buffer<uint32_t> candidates(rank_keys.size());
  std::ranges::transform(rank_keys, candidates.begin(), get_sort_index);
  return candidates;
}

}  // namespace pgc::kmedoids
