#include "methods/kmeans/initialization.h"

#include <array>
#include <cmath>
#include <numeric>

#include "runtime/sort.h"

namespace pgc::kmeans {

Matrix sample_random_centers(const Points& points, size_t k, SplitMix64& random) {
  // Efraimidis-Spirakis sampling: the k smallest exponential variates whose rates are the point weights.
  Buffer<double> keys(points.size());
  for_each_index({0, points.size()}, 32,
                 [&](size_t i) { keys[i] = -std::log1p(-random.next_uniform()) / points.weights[i]; });
  const Buffer<uint32_t> order = argsort(keys.data(), keys.size());
  Matrix centers(0, get_one_hot_dims(points.space));
  for_each_index({0, k}, centers.column_count(),
                 [&](size_t c) { add_center_from_point(points.space, points[order[c]], centers); });
  return centers;
}

KMeansPlusPlus::KMeansPlusPlus(const AssignmentBackend& backend, size_t k)
    : backend_(backend),
      // About 2 + ln k, as Arthur and Vassilvitskii suggest.
      candidate_count_(k < 32 ? FloatPoints::kCandidateCount : 2 * FloatPoints::kCandidateCount),
      weights_(round_up_to_tiles(backend.get_points().size()), 0.0F),
      costs_(weights_.size(), 0.0F),
      cumulative_tile_costs_(weights_.size() / kTileSize),
      candidate_costs_(candidate_count_ * weights_.size()),
      candidate_totals_(cumulative_tile_costs_.size(), candidate_count_) {
  const Buffer<double>& weights = backend.get_points().weights;
  double max_weight = 0;
  for_each_index({0, weights.size()}, 2, [&](size_t i) { max_weight = std::max(max_weight, weights[i]); });
  for_each_index({0, weights.size()}, 4,
                 [&](size_t i) { weights_[i] = static_cast<float>(weights[i] / max_weight); });
}

void KMeansPlusPlus::compute_cumulative_costs() {
  double total = 0;
  for_each_index({0, cumulative_tile_costs_.size()}, 4 * kTileSize, [&](size_t tile) {
    std::array<float, 16> lanes{};
    for (size_t i = 0; i < kTileSize; ++i)
      lanes[i % 16] += costs_[tile * kTileSize + i] * weights_[tile * kTileSize + i];
    cumulative_tile_costs_[tile] = total += std::accumulate(lanes.begin(), lanes.end(), 0.0F);
  });
}

Matrix KMeansPlusPlus::select_centers(size_t k, SplitMix64& random) {
  ProgressPhase phase("initializing centers");
  costs_.assign(weights_.size(), 0x1p100F);
  compute_cumulative_costs();
  Matrix centers(0, get_one_hot_dims(backend_.get_points().space));
  while (centers.row_count() < k) {
    add_center(centers, random);
    phase.set_progress(static_cast<double>(centers.row_count()) / static_cast<double>(k));
  }
  return centers;
}

Matrix KMeansPlusPlus::add_centers(const Partition& partition, size_t extra_count, SplitMix64& random) {
  for_each_block({0, partition.get_points().size()}, 32 + partition.get_points().dims(),
                 [&](IndexRange block) { partition.get_approximate_costs(block, &costs_[block.begin]); });
  compute_cumulative_costs();
  Matrix centers = partition.get_centers();
  for (size_t added_count = 0; added_count < extra_count; ++added_count) add_center(centers, random);
  return centers;
}

uint32_t KMeansPlusPlus::sample_candidate(SplitMix64& random) const {
  const size_t point_count = backend_.get_points().size();
  // In single precision every cost may be 0. Lloyd's algorithm then corrects an arbitrary choice.
  if (!(cumulative_tile_costs_.back() > 0)) return random.next_below(point_count);
  double remaining_cost = random.next_uniform() * cumulative_tile_costs_.back();
  const size_t tile = std::ranges::upper_bound(cumulative_tile_costs_.begin(),
                                               cumulative_tile_costs_.end() - 1, remaining_cost) -
                      cumulative_tile_costs_.begin();
  if (tile > 0) remaining_cost -= cumulative_tile_costs_[tile - 1];
  size_t sampled_index = tile * kTileSize;
  for (size_t i = sampled_index; i < std::min(point_count, (tile + 1) * kTileSize) && remaining_cost >= 0;
       ++i) {
    const float weighted_cost = costs_[i] * weights_[i];
    if (weighted_cost > 0) sampled_index = i;
    remaining_cost -= weighted_cost;
  }
  return sampled_index;
}

void KMeansPlusPlus::add_center(Matrix& centers, SplitMix64& random) {
  check_for_interrupts();
  std::array<uint32_t, 2 * FloatPoints::kCandidateCount> candidates{};
  for (size_t c = 0; c < candidate_count_; ++c) candidates[c] = sample_candidate(random);

  const size_t stride = weights_.size();
  parallel_for(cumulative_tile_costs_.size(), 4 * candidate_count_ * (backend_.get_points().dims() + 4),
               [&](size_t tile) {
                 const size_t first_index = tile * kTileSize;
                 std::ranges::fill(candidate_totals_.get_row(tile), 0.0);
                 for (size_t c = 0; c < candidate_count_; c += FloatPoints::kCandidateCount) {
                   backend_.evaluate_candidates(
                       first_index, &candidates[c], &costs_[first_index], &weights_[first_index],
                       &candidate_costs_[c * stride + first_index], stride, candidate_totals_[tile] + c);
                 }
               });

  std::array<double, candidates.size()> totals{};
  for (size_t tile = 0; tile < cumulative_tile_costs_.size(); ++tile) {
    for (size_t c = 0; c < candidate_count_; ++c)
      candidate_totals_[tile][c] = totals[c] += candidate_totals_[tile][c];
  }
  // The first center is not selected greedily, or every restart would start near the overall mean.
  const size_t best_index =
      centers.row_count() == 0
          ? 0
          : std::min_element(totals.begin(), totals.begin() + candidate_count_) - totals.begin();
  add_center_from_point(backend_.get_points().space, backend_.get_points()[candidates[best_index]], centers);
  costs_.clear();
  costs_.append({&candidate_costs_[best_index * stride], stride});
  for (size_t tile = 0; tile < cumulative_tile_costs_.size(); ++tile)
    cumulative_tile_costs_[tile] = candidate_totals_[tile][best_index];
}

}  // namespace pgc::kmeans
