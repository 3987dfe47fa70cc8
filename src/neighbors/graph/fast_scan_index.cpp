#include "neighbors/graph/fast_scan_index.h"

#include <cmath>
#include <numeric>

#include "neighbors/graph/cell_partition.h"
#include "runtime/parallel.h"

namespace pgc::ivf {
namespace {

// Keeps the reciprocal of a radius finite.
constexpr float kMinRadius = 0x1p-40F;

// The size of both is a multiple of kPanelSize. The fixed order of the sum lets the compiler vectorize it.
float compute_inner_product(std::span<const float> a, std::span<const float> b) {
  std::array<float, kPanelSize> sums{};
  for (size_t first = 0; first < a.size(); first += kPanelSize) {
#pragma GCC unroll 1
    for (size_t i = 0; i < kPanelSize; ++i) sums[i] += a[first + i] * b[first + i];
  }
  for (size_t width = kPanelSize / 2; width > 0; width /= 2) {
    for (size_t i = 0; i < width; ++i) sums[i] += sums[i + width];
  }
  return sums[0];
}

// A uniform quantizer of standard normal coordinates, with the optimal steps of Max (1960).
struct DirectionQuantizer {
  // In few dimensions the scan is cheap, and a more accurate estimate saves more distances than it costs.
  static DirectionQuantizer select_for_dims(size_t dims) {
    constexpr size_t kMaxFineDims = 40;
    return dims <= kMaxFineDims ? DirectionQuantizer{1, 16, 0.335F, 0.988F}
                                : DirectionQuantizer{2, 4, 1, 0.88F};
  }

  size_t get_table_count(size_t dims) const { return (dims + dims_per_table - 1) / dims_per_table; }
  float get_level(int32_t index) const {
    return (static_cast<float>(index) - 0.5F * static_cast<float>(level_count - 1)) * step;
  }

  // Quantizes the standardized coordinates of `residual`, whose length is `radius`. Their scale is adjusted
  // so that all points have about the same gain.
  void quantize_direction(std::span<const float> residual, float radius, size_t dims,
                          int32_t* __restrict indices, float* __restrict levels) const {
    constexpr size_t kRoundCount = 3;
    const DirectionQuantizer quantizer = *this;
    const float root = std::sqrt(static_cast<float>(dims));
    const float middle = 0.5F * static_cast<float>(level_count);
    float factor = root / (radius * step);
    for (size_t round = 1;; ++round) {
      for (size_t j = 0; j < residual.size(); ++j) {
        const auto index = static_cast<int32_t>(residual[j] * factor + middle);
        indices[j] = std::min(std::max(index, 0), quantizer.level_count - 1);
        levels[j] = quantizer.get_level(indices[j]);
      }
      if (round == kRoundCount) return;
      const float ratio = gain * radius * root / compute_inner_product(residual, {levels, residual.size()});
      for (size_t i = 0; i < dims_per_table; ++i) factor *= std::clamp(ratio, 0.5F, 2.0F);
    }
  }

  size_t dims_per_table;
  int32_t level_count;
  float step;
  // The mean product of a coordinate and its level.
  float gain;
};

Buffer<IndexRange> allocate_slots(const GroupedIndices& cells) {
  Buffer<IndexRange> ranges;
  for (size_t cell = 0, first = 0; cell < cells.group_count(); ++cell) {
    const size_t size = cells.get_range(cell).size();
    ranges.push_back({first, first + size});
    first += (size + kShellSize - 1) / kShellSize * kShellSize;
  }
  return ranges;
}

}  // namespace

// The search for some members of one cell, whose tables fit the L2 cache.
class FastScanIndex::BatchSearch {
 public:
  BatchSearch(const FastScanIndex& index, size_t own_cell, IndexRange slots, float max_cosine,
              size_t list_length)
      : index_(index),
        queries_(slots),
        lists_(slots.size(), list_length),
        tables_(slots.size() * index.table_count_ * kTableSize),
        squared_radii_(round_up_to_panels(slots.size()), INFINITY),
        active_selections_(slots.size() + kPanelSize),
        active_values_(3 * active_selections_.size()),
        selections_(active_selections_.size()),
        masks_(active_selections_.size()),
        pairs_(slots.size() * kShellSize),
        pending_pairs_(pairs_.size()),
        pair_codes_(pairs_.size()) {
    const size_t dims = index.vectors_.dims();
    const DirectionQuantizer quantizer = DirectionQuantizer::select_for_dims(dims);
    const float scale = select_table_scale(own_cell, slots);
    batch_ = {.table_count = index.table_count_,
              .table_scale = scale,
              .score_factor = scale * quantizer.gain * std::sqrt(static_cast<float>(dims)),
              .variance_factor = scale * scale * quantizer.gain * (1 - quantizer.gain),
              .max_cosine = max_cosine,
              .tables = tables_.data(),
              .squared_radii = squared_radii_.data()};
    compute_tables(quantizer);
  }

  // List i is that of slot slots.begin + i.
  const CandidateLists& get_lists() const { return lists_; }

  ComparisonCounts scan_cells(std::span<const uint32_t> cells) {
    Buffer<uint32_t> rows(queries_.size());
    std::ranges::iota(rows, queries_.begin);
    VectorPanels(index_.vectors_, rows)
        .scan_columns(index_.centroids_, cells, {0, rows.size()},
                      [&](uint32_t cell, std::span<DistanceCode> codes) { scan_cell(cell, codes); });
    insert_pending_pairs();
    return counts_;
  }

 private:
  // A larger scale reduces the rounding error of the tables, but more scores overflow.
  float select_table_scale(size_t own_cell, IndexRange slots) const {
    constexpr float kMaxScoreDeviation = 16;
    constexpr float kMaxScore = 185;
    const IndexRange cell_slots = index_.get_slots(own_cell);
    const float typical_distance = index_.radii_[std::max(std::midpoint(slots.begin, slots.end),
                                                          std::midpoint(cell_slots.begin, cell_slots.end))];
    return std::min(kMaxScoreDeviation, kMaxScore / std::sqrt(static_cast<float>(index_.vectors_.dims()))) /
           typical_distance;
  }

  void compute_tables(const DirectionQuantizer& quantizer) {
    std::array<std::array<float, kTableSize>, 2> levels{};
    for (int32_t code = 0; code < int32_t{kTableSize}; ++code) {
      levels[0][code] = quantizer.get_level(code % quantizer.level_count);
      if (quantizer.dims_per_table == 2) levels[1][code] = quantizer.get_level(code / quantizer.level_count);
    }
    const size_t dims = index_.vectors_.dims();
    Buffer<float> vector(QuantizedVectors::get_padded_dims(dims) + 1, 0.0F);
    uint8_t* table = tables_.data();
    for (size_t slot = queries_.begin; slot < queries_.end; ++slot) {
      index_.vectors_.blend_into(slot, batch_.table_scale, 0, vector.data());
      for (size_t j = 0; j < dims; j += quantizer.dims_per_table, table += kTableSize) {
        const float first = vector[j];
        const float second = vector[j + 1];
#pragma GCC unroll 1
        for (size_t code = 0; code < kTableSize; ++code)
          table[code] = round_to_byte(first * levels[0][code] + second * levels[1][code]);
      }
    }
  }

  void scan_cell(size_t cell, std::span<const DistanceCode> centroid_codes) {
    const size_t stride = active_selections_.size();
    ActiveQueries active{active_selections_.data(),
                         &active_values_[0],
                         &active_values_[stride],
                         &active_values_[2 * stride],
                         0,
                         0};
    const IndexRange cell_slots = index_.get_slots(cell);
    for (size_t first = cell_slots.begin; first < cell_slots.end; first += kShellSize) {
      const ShellRadii radii = index_.shell_radii_[first / kShellSize];
      // The selection is repeated when many radii have decreased.
      if (first == cell_slots.begin || 2 * recent_insertion_count_ > queries_.size()) {
        select_active_queries(batch_, centroid_codes, {radii.median, index_.cell_radii_[cell].max}, active);
        recent_insertion_count_ = 0;
      }
      if (active.count == 0) return;
      const Shell shell{radii, &index_.codes_[first * index_.table_count_], &index_.offsets_[first],
                        std::min(kShellSize, cell_slots.end - first)};
      const auto [query_count, pair_count] =
          scan_shell(batch_, active, shell, selections_.data(), masks_.data(), pairs_.data());
      if (query_count == 0 && radii.median >= active.max_projection) return;
      counts_.estimate_count += query_count * kShellSize;
      poller_.add_cost(active.count + 2 * query_count * batch_.table_count);
      if (pair_count > 0) defer_pairs(first, pair_count);
    }
  }

  // The vectors of a shell's pairs load while the next shell is scanned.
  void defer_pairs(size_t first_slot, size_t pair_count) {
    for (size_t i = 0; i < kShellSize; i += kPanelSize)
      __builtin_prefetch(&index_.slot_points_[first_slot + i]);
    index_.vectors_.prefetch_scales({first_slot, first_slot + kShellSize});
    uint64_t lanes = 0;
    for (const ShellPair pair : std::span(pairs_.data(), pair_count)) lanes |= uint64_t{1} << pair.lane;
    for (; lanes != 0; lanes &= lanes - 1) index_.vectors_.prefetch_row(first_slot + std::countr_zero(lanes));
    insert_pending_pairs();
    std::swap(pairs_, pending_pairs_);
    pending_slot_ = first_slot;
    pending_count_ = pair_count;
    // Many pairs will reduce the radii, which the next scan should see.
    if (pair_count > 4 * queries_.size()) insert_pending_pairs();
  }

  void insert_pending_pairs() {
    const std::span pairs(pending_pairs_.data(), std::exchange(pending_count_, 0));
    compute_pair_codes(index_.vectors_, queries_.begin, pending_slot_, pairs, pair_codes_.data());
    counts_.distance_count += pairs.size();
    for (size_t word = 0; word < pairs.size(); word += kWordSize) {
      uint64_t matches = 0;
      for (size_t i = std::min(word + kWordSize, pairs.size()); i-- > word;)
        matches = 2 * matches +
                  (pair_codes_[i] <= std::bit_cast<DistanceCode>(squared_radii_[pairs[i].query]) ? 1 : 0);
      recent_insertion_count_ += std::popcount(matches);
      poller_.add_cost(kWordSize * (16 + batch_.table_count) +
                       std::popcount(matches) * 2 * lists_.get_length());
      for (; matches != 0; matches &= matches - 1) {
        const size_t i = word + std::countr_zero(matches);
        const auto [q, lane] = pairs[i];
        if (pending_slot_ + lane == queries_.begin + q) continue;
        const DistanceCode threshold =
            lists_.insert_exclusively(q, index_.slot_points_[pending_slot_ + lane], pair_codes_[i]);
        squared_radii_[q] = std::bit_cast<float>(std::min(threshold, std::bit_cast<DistanceCode>(INFINITY)));
      }
    }
  }

  const FastScanIndex& index_;
  // Slots.
  IndexRange queries_;
  CandidateLists lists_;
  Buffer<uint8_t> tables_;
  Buffer<float> squared_radii_;
  // The storage of ActiveQueries.
  Buffer<int32_t> active_selections_;
  Buffer<float> active_values_;
  Buffer<int32_t> selections_;
  Buffer<uint64_t> masks_;
  Buffer<ShellPair> pairs_;
  Buffer<ShellPair> pending_pairs_;
  Buffer<DistanceCode> pair_codes_;
  size_t pending_slot_ = 0;
  size_t pending_count_ = 0;
  size_t recent_insertion_count_ = 0;
  QueryBatchView batch_{};
  ComparisonCounts counts_;
  InterruptPoller poller_;
};

FastScanIndex::FastScanIndex(const QuantizedVectors& vectors, const GroupedIndices& cells)
    : table_count_(DirectionQuantizer::select_for_dims(vectors.dims()).get_table_count(vectors.dims())),
      centroids_(compute_centroids(vectors, cells)),
      centroid_panels_(centroids_),
      cell_slots_(allocate_slots(cells)),
      cell_radii_(cells.group_count()),
      shell_radii_((cell_slots_.back().end + kShellSize - 1) / kShellSize),
      point_slots_(vectors.size()),
      slot_points_(shell_radii_.size() * kShellSize),
      vectors_(slot_points_.size(), vectors.dims()),
      radii_(slot_points_.size()),
      offsets_(slot_points_.size(), 0),
      codes_(slot_points_.size() * table_count_, 0) {
  run_parallel_tasks(cells.group_count(),
                     [&](size_t cell) { encode_cell(vectors, cell, cells.get_members(cell)); });
}

size_t FastScanIndex::estimate_bytes(size_t point_count, size_t dims) {
  return QuantizedVectors::estimate_bytes(point_count * 9 / 8, dims) +
         point_count * 9 / 8 *
             (4 * sizeof(float) + DirectionQuantizer::select_for_dims(dims).get_table_count(dims));
}

void FastScanIndex::encode_cell(const QuantizedVectors& vectors, size_t cell,
                                std::span<const uint32_t> members) {
  const size_t dims = vectors_.dims();
  Buffer<float> centroid(QuantizedVectors::get_padded_dims(dims), 0.0F);
  centroids_.blend_into(cell, 1, 0, centroid.data());
  Buffer<uint64_t> keys(members.size());
  for_each_index({0, members.size()}, 128 + dims, [&](size_t i) {
    vectors.prefetch_row(members[std::min(i + 8, members.size() - 1)]);
    const float radius = std::sqrt(vectors.compute_squared_distance(members[i], centroid.data()));
    keys[i] = pack_sort_key(std::bit_cast<uint32_t>(std::max(radius, kMinRadius)), members[i]);
  });
  sort_keys(keys);
  Buffer<float> residual(centroid.size());
  Buffer<float> levels(centroid.size());
  Buffer<int32_t> indices(centroid.size());
  const DirectionQuantizer quantizer = DirectionQuantizer::select_for_dims(dims);
  for_each_index({0, members.size()}, 128 + 8 * dims, [&](size_t i) {
    const uint32_t point = get_sort_index(keys[i]);
    const size_t slot = point_slots_[point] = get_slots(cell).begin + i;
    slot_points_[slot] = point;
    vectors_.copy_row(slot, vectors, point);
    radii_[slot] = std::bit_cast<float>(get_sort_value(keys[i]));
    std::ranges::copy(centroid, residual.begin());
    vectors_.blend_into(slot, 1, -1, residual.data());
    quantizer.quantize_direction(residual, radii_[slot], dims, indices.data(), levels.data());
    offsets_[slot] = compute_inner_product(centroid, levels);
    uint8_t* codes = &codes_[slot / kShellSize * kShellSize * table_count_ + slot % kShellSize];
    for (size_t t = 0; t < table_count_; ++t) {
      codes[t * kShellSize] = quantizer.dims_per_table == 1
                                  ? indices[t]
                                  : indices[2 * t] + quantizer.level_count * indices[2 * t + 1];
    }
  });
  const IndexRange slots = get_slots(cell);
  for (size_t first = slots.begin; first < slots.end; first += kShellSize) {
    const size_t last = std::min(first + kShellSize, slots.end) - 1;
    shell_radii_[first / kShellSize] = {{radii_[first], radii_[last]}, radii_[std::midpoint(first, last)]};
  }
  cell_radii_[cell] = {shell_radii_[slots.begin / kShellSize].median,
                       shell_radii_[(slots.end - 1) / kShellSize].median};
}

size_t FastScanIndex::find_cell(size_t slot) const {
  return std::ranges::upper_bound(cell_slots_, slot, {}, &IndexRange::end) - cell_slots_.begin();
}

float FastScanIndex::compute_required_cosine(uint32_t query, uint32_t point, DistanceCode threshold) const {
  Buffer<float> centroid(QuantizedVectors::get_padded_dims(vectors_.dims()), 0.0F);
  centroids_.blend_into(find_cell(point_slots_[point]), 1, 0, centroid.data());
  const float distance = std::max(
      kMinRadius, std::sqrt(vectors_.compute_squared_distance(point_slots_[query], centroid.data())));
  const float radius = radii_[point_slots_[point]];
  return std::clamp(
      (distance * distance + radius * radius - std::bit_cast<float>(threshold)) / (2 * distance * radius),
      -1.0F, 1.0F);
}

Buffer<uint32_t> FastScanIndex::order_cells(size_t own_cell) const {
  Buffer<uint64_t> keys(get_cell_count());
  const auto row = static_cast<uint32_t>(own_cell);
  centroid_panels_.scan_columns(centroids_, {&row, 1}, {0, keys.size()},
                                [&](uint32_t /*row*/, std::span<DistanceCode> codes) {
                                  for (size_t cell = 0; cell < keys.size(); ++cell) {
                                    const float radius = cell_radii_[cell].min;
                                    const float key = std::bit_cast<float>(codes[cell]) + radius * radius;
                                    keys[cell] = pack_sort_key(std::bit_cast<uint32_t>(key), cell);
                                  }
                                });
  sort_keys(keys);
  Buffer<uint32_t> cells(keys.size());
  std::ranges::transform(keys, cells.begin(), get_sort_index);
  return cells;
}

FastScanIndex::ComparisonCounts FastScanIndex::search_slots(IndexRange slots, float max_cosine,
                                                            CandidateLists& lists,
                                                            const uint32_t* list_indices) const {
  const size_t cell = find_cell(slots.begin);
  BatchSearch search(*this, cell, slots, max_cosine, lists.get_length());
  const ComparisonCounts counts = search.scan_cells(order_cells(cell));
  for (size_t i = 0; i < slots.size(); ++i)
    lists.copy_list(lists.get_position(list_indices[i]), search.get_lists(), i);
  return counts;
}

void FastScanIndex::search_all_points(float max_cosine, CandidateLists& lists) const {
  constexpr size_t kMaxTableBytes = size_t{384} << 10;
  const size_t max_batch_size = std::clamp<size_t>(kMaxTableBytes / (table_count_ * kTableSize), 64, 2048);
  ProgressPhase phase("finding nearest neighbors");
  std::atomic<size_t> finished_count = 0;
  Buffer<IndexRange> batches;
  for (const IndexRange slots : cell_slots_) {
    const size_t count = (slots.size() + max_batch_size - 1) / max_batch_size;
    for (size_t i = 0; i < count; ++i)
      batches.push_back(
          {slots.begin + slots.size() * i / count, slots.begin + slots.size() * (i + 1) / count});
  }
  run_parallel_tasks(batches.size(), [&](size_t batch) {
    const IndexRange slots = batches[batch];
    search_slots(slots, max_cosine, lists, &slot_points_[slots.begin]);
    phase.set_progress(static_cast<double>(finished_count += slots.size()) /
                       static_cast<double>(point_slots_.size()));
  });
}

FastScanIndex::ComparisonCounts FastScanIndex::search_sample(std::span<const uint32_t> points,
                                                             float max_cosine, CandidateLists& lists) const {
  Buffer<ComparisonCounts> counts(points.size());
  run_parallel_tasks(points.size(), [&](size_t i) {
    const size_t slot = point_slots_[points[i]];
    const auto list_index = static_cast<uint32_t>(i);
    counts[i] = search_slots({slot, slot + 1}, max_cosine, lists, &list_index);
  });
  ComparisonCounts total;
  for (const auto [estimate_count, distance_count] : counts) {
    total.estimate_count += estimate_count;
    total.distance_count += distance_count;
  }
  return total;
}

}  // namespace pgc::ivf
