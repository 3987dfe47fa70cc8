#include "methods/hierarchy/agglomerative/distance_row_cache.h"

#include "methods/hierarchy/distance_row_kernels.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::hierarchy {
namespace {

constexpr double kInactiveRank = std::numeric_limits<double>::infinity();

}  // namespace

DistanceRowCache::DistanceRowCache(InputView points, MergeForest& forest,
                                   std::span<const ActiveCluster> active, double beta, size_t row_count)
    : forest_(forest),
      beta_(beta),
      first_node_(points.size() + forest.tree.merges.size()),
      node_to_slot_(2 * points.size(), kNoNode),
      rows_(row_count, get_row_bytes(active.size()) / sizeof(double)),
      pairwise_linkage_(points, forest, beta) {
  for_each_index({0, active.size()}, 16, [&](size_t c) { slots_.push_back({active[c]}); });
  for (size_t row = row_count; row-- > 0;) free_rows_.push_back(row);
  for (ScratchRow& scratch : scratch_rows_) scratch.row.assign(rows_.column_count(), 0);
  register_all_slots();
  assign_uncached_clusters();
}

Buffer<MergeCandidate> DistanceRowCache::find_initial_candidates() {
  ProgressPhase phase("computing distances");
  const size_t slot_count = slots_.size();
  const bool is_full_matrix = rows_.row_count() >= slot_count;
  for (uint32_t slot = 0; is_full_matrix && slot < slot_count; ++slot) allocate_row(slot);
  Buffer<MergeCandidate> candidates(slot_count);
  const ChunkPartition chunks(slot_count, forest_.point_count * (forest_.point_count / slot_count), 256);
  std::atomic<size_t> completed_count{0};
  run_parallel_tasks(chunks.size(), [&](size_t s) {
    ScratchRow scratch{Buffer<double>(is_full_matrix ? 0 : rows_.column_count(), 0.0), {}};
    // The most expensive chunks run first.
    const IndexRange chunk = chunks[chunks.size() - 1 - s];
    for (uint32_t slot = chunk.begin; slot < chunk.end; ++slot) {
      double* row = is_full_matrix ? rows_[slots_[slot].row] : scratch.row.data();
      if (is_full_matrix) std::fill(row + slot, row + rows_.column_count(), 0.0);
      const NearestCluster nearest = find_nearest_preceding(slot, scratch.point_terms, row);
      candidates[slot] = {nearest.dissimilarity, slots_[slot].node, nearest.index};
      const double remaining_fraction =
          1 - static_cast<double>(++completed_count) / static_cast<double>(slot_count);
      phase.set_progress(1 - remaining_fraction * remaining_fraction);
      check_for_interrupts();
    }
  });
  if (is_full_matrix) assign_uncached_clusters();
  return candidates;
}

NearestCluster DistanceRowCache::find_nearest(uint32_t node) {
  check_for_interrupts();
  const uint32_t slot = node_to_slot_[node];
  if (slots_[slot].row != kNoRow) return find_nearest_in_row(slot, rows_[slots_[slot].row], slots_.size());
  if (node < first_node_)
    return find_nearest_preceding(slot, scratch_rows_[0].point_terms, scratch_rows_[0].row.data());
  return find_nearest_in_row(slot, get_distance_row(slot, scratch_rows_[0]), slots_.size());
}

void DistanceRowCache::merge(const MergeCandidate& candidate) {
  const std::array<uint32_t, 2> slots{node_to_slot_[candidate.node], node_to_slot_[candidate.neighbor]};
  const auto [a, b] = slots;
  if (free_rows_.empty() && slots_[a].row == kNoRow && slots_[b].row == kNoRow) evict_rows();
  std::array<const double*, 2> source_rows{};
  // Reading a column is bound by memory latency, which two threads can overlap.
  parallel_for(2, 16 * entries_.size(), [&](size_t operand) {
    source_rows[operand] = get_distance_row(slots[operand], scratch_rows_[operand]);
  });

  const Linkage linkage = forest_.linkage;
  const double merge_distance = std::max(0.0, source_rows[0][b]);
  const double squared_distance = is_centroid_linkage(linkage) ? merge_distance : 0;
  const CacheSlot left = release_slot(a);
  const CacheSlot right = release_slot(b);
  slots_[a] = {forest_.merge(left, right, candidate.dissimilarity, squared_distance)};
  allocate_row(a);
  register_slot(a);
  double* row = rows_[slots_[a].row];
  if (linkage == Linkage::complete) {
    combine_max(source_rows[0], source_rows[1], row, slots_.size());
  } else if (linkage == Linkage::flexible) {
    combine_linear(source_rows[0], (1 - beta_) / 2, source_rows[1], (1 - beta_) / 2, beta_ * merge_distance,
                   row, slots_.size());
  } else {
    const double left_coefficient = forest_.coefficients[left.node];
    const double right_coefficient = forest_.coefficients[right.node];
    combine_linear(source_rows[0], left_coefficient, source_rows[1], right_coefficient,
                   -left_coefficient * right_coefficient * squared_distance, row, slots_.size());
  }

  if (2 * forest_.active_count() <= slots_.size()) {
    compact_slots();
  } else if (8 * stale_point_count_ > pairwise_linkage_.size()) {
    assign_uncached_clusters();
  }
}

void DistanceRowCache::register_slot(uint32_t slot) {
  node_to_slot_[slots_[slot].node] = slot;
  ranks_[slot] = slots_[slot].node;
  inverse_weights_[slot] = get_inverse_weight(forest_.linkage, slots_[slot].weight);
}

void DistanceRowCache::register_all_slots() {
  ranks_.assign(MetricSpace::get_padded_count(slots_.size()), kInactiveRank);
  inverse_weights_.assign(ranks_.size(), 1);
  for_each_index({0, slots_.size()}, 32, [&](size_t slot) { register_slot(slot); });
}

void DistanceRowCache::allocate_row(uint32_t slot) {
  slots_[slot].row = free_rows_.back();
  free_rows_.resize(free_rows_.size() - 1);
  entries_.push_back({slot, slots_[slot].row});
}

DistanceRowCache::CacheSlot DistanceRowCache::release_slot(uint32_t slot) {
  const CacheSlot released = std::exchange(slots_[slot], {});
  node_to_slot_[released.node] = kNoNode;
  ranks_[slot] = kInactiveRank;
  if (released.row == kNoRow) {
    stale_point_count_ += released.size;
    return released;
  }
  free_rows_.push_back(released.row);
  CacheEntry* entry = std::ranges::find(entries_, slot, &CacheEntry::slot);
  std::copy(entry + 1, entries_.end(), entry);
  entries_.resize(entries_.size() - 1);
  return released;
}

void DistanceRowCache::assign_uncached_clusters() {
  Buffer<PairwiseLinkage::ClusterSlot> clusters;
  for_each_index({0, slots_.size()}, 8, [&](size_t slot) {
    if (slots_[slot].node != kNoNode && slots_[slot].row == kNoRow)
      clusters.push_back({static_cast<uint32_t>(slot), slots_[slot].node});
  });
  pairwise_linkage_.assign_clusters(clusters);
  stale_point_count_ = 0;
}

NearestCluster DistanceRowCache::find_nearest_in_row(uint32_t slot, const double* row, size_t count) const {
  const double* inverse_weights = forest_.linkage == Linkage::ward ? inverse_weights_.data() : nullptr;
  const NearestCluster best =
      find_argmin(row, ranks_.data(), ranks_[slot], inverse_weights, inverse_weights_[slot], count);
  return {best.dissimilarity, best.index != kNoNode ? slots_[best.index].node : kNoNode};
}

// For an initial cluster. All older clusters are initial too, and occupy the preceding slots.
NearestCluster DistanceRowCache::find_nearest_preceding(uint32_t slot, Buffer<double>& point_terms,
                                                        double* row) const {
  const IndexRange cluster_range = pairwise_linkage_.get_point_range(slot);
  pairwise_linkage_.compute_distance_row(cluster_range, cluster_range.begin, point_terms, row);
  return find_nearest_in_row(slot, row, slot);
}

// The distances from `slot` to every active cluster, in its cached row if it has one, otherwise in `scratch`.
const double* DistanceRowCache::get_distance_row(uint32_t slot, ScratchRow& scratch) {
  double* row = scratch.row.data();
  const CacheEntry* newer = entries_.begin();
  if (slots_[slot].row != kNoRow) {
    row = rows_[slots_[slot].row];
    newer = std::ranges::find(entries_, slot, &CacheEntry::slot) + 1;
  } else {
    pairwise_linkage_.compute_distance_row(pairwise_linkage_.get_point_range(slot), pairwise_linkage_.size(),
                                           scratch.point_terms, row);
    if (is_centroid_linkage(forest_.linkage) && has_evicted_) {
      for_each_index({0, slots_.size()}, 2,
                     [&](size_t other) { row[other] -= slots_[slot].variance + slots_[other].variance; });
    }
  }
  constexpr ptrdiff_t kPrefetchDistance = 48;
  const double* column = rows_[0] + slot;
  const size_t stride = rows_.column_count();
  for (const CacheEntry* end = entries_.end(); newer != end; ++newer) {
    if (end - newer > kPrefetchDistance) __builtin_prefetch(column + newer[kPrefetchDistance].row * stride);
    row[newer->slot] = column[newer->row * stride];
  }
  return row;
}

// Evicts the rows of the smaller half of the cached clusters, which are the least expensive to recompute.
void DistanceRowCache::evict_rows() {
  Buffer<uint64_t> size_keys;
  for (const CacheEntry& entry : entries_)
    size_keys.push_back(pack_sort_key(slots_[entry.slot].size, entry.slot));
  sort_keys(size_keys);
  for (size_t i = 0; i < size_keys.size() / 2; ++i) slots_[get_sort_index(size_keys[i])].row = kNoRow;

  Buffer<CacheEntry> retained;
  for_each_index({0, entries_.size()}, 16 * entries_.size(), [&](size_t i) {
    const CacheEntry entry = entries_[i];
    if (slots_[entry.slot].row != kNoRow) {
      retained.push_back(entry);
      return;
    }
    for (const CacheEntry& older : retained) rows_[older.row][entry.slot] = rows_[entry.row][older.slot];
    free_rows_.push_back(entry.row);
  });
  entries_ = std::move(retained);
  has_evicted_ = true;
  assign_uncached_clusters();
}

void DistanceRowCache::compact_slots() {
  Buffer<uint32_t> active;
  for_each_index({0, slots_.size()}, 8, [&](size_t slot) {
    if (slots_[slot].node != kNoNode) active.push_back(slot);
  });
  parallel_for(entries_.size(), 2 * active.size(), [&](size_t i) {
    double* row = rows_[entries_[i].row];
    for (size_t slot = 0; slot < active.size(); ++slot) row[slot] = row[active[slot]];
  });
  for (CacheEntry& entry : entries_)
    entry.slot = std::ranges::lower_bound(active, entry.slot) - active.begin();
  for_each_index({0, active.size()}, 8, [&](size_t slot) { slots_[slot] = slots_[active[slot]]; });
  slots_.resize(active.size());
  register_all_slots();
  assign_uncached_clusters();
}

}  // namespace pgc::hierarchy
