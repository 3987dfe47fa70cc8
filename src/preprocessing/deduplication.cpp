#include "preprocessing/deduplication.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <ranges>

#include "preprocessing/wide_row_hash.h"
#include "runtime/parallel.h"
#include "runtime/random.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// A view of rows with one bit pattern per value: -0 becomes 0, and every missing value the same NaN.
template <class T>
class NormalizedRows {
 public:
  NormalizedRows(const BasicMatrix<T>& rows, const TableStatistics& statistics,
                 std::span<const uint32_t> features)
      : rows_(rows), features_(features) {
    for (const uint32_t feature : features) min_values_.push_back(statistics.min_values[feature]);
    SplitMix64 random(0);
    for (size_t j = 0; j < features.size() && features.size() > kMaxNarrowArrayLength; ++j)
      hash_keys_.push_back(random.next_uint64());
    is_contiguous_ = statistics.incomplete_count == statistics.skipped_count - statistics.zero_norm_count &&
                     std::ranges::equal(features, std::views::iota(size_t{0}, rows.column_count()));
  }

  size_t feature_count() const { return features_.size(); }

  double get_value(size_t row, size_t j) const { return normalize(rows_[row][features_[j]]); }

  void copy_row(size_t row, T* out) const { copy_values(rows_[row], out); }
  // `values` is a row of the table. It may be `out` if the features are ascending.
  void copy_values(const T* values, T* out) const {
    if (is_contiguous_) {
      std::transform(values, values + feature_count(), out, [](T value) { return value + T{0}; });
    } else {
      for (size_t j = 0; j < feature_count(); ++j) out[j] = normalize(values[features_[j]]);
    }
  }

  // Hashes the difference from each feature's minimum, so that a constant offset changes neither the order
  // nor the result.
  uint32_t hash_row(size_t row, Buffer<T>& scratch) const {
    if (!hash_keys_.empty()) {
      if (!is_contiguous_) {
        scratch.resize(feature_count());
        copy_row(row, scratch.data());
      }
      return mix64(hash_wide_row(is_contiguous_ ? rows_[row] : scratch.data(), min_values_.data(),
                                 hash_keys_)) >>
             32;
    }
    uint64_t sum = 0;
    for (size_t j = 0; j < feature_count(); ++j) {
      // One 128-bit multiplication suffices, since a collision costs only a comparison.
      const auto product =
          static_cast<__uint128_t>(std::bit_cast<uint64_t>(get_value(row, j) - min_values_[j]) ^
                                   (j * kGoldenRatio)) *
          kGoldenRatio;
      sum += static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    }
    return mix64(sum) >> 32;
  }

  std::strong_ordering compare_rows(size_t a, size_t b) const {
    for (size_t j = 0; j < feature_count(); ++j) {
      const auto order =
          std::bit_cast<uint64_t>(get_value(a, j)) <=> std::bit_cast<uint64_t>(get_value(b, j));
      if (order != 0) return order;
    }
    return std::strong_ordering::equal;
  }

  // GCC treats a function that only prefetches as free of side effects, and removes the call unless it is
  // inlined first.
  [[gnu::always_inline]] void prefetch_row(size_t row) const {
    for (size_t j = 0; j < std::min<size_t>(rows_.column_count(), 64); j += 8)
      __builtin_prefetch(rows_[row] + j);
    __builtin_prefetch(rows_[row] + rows_.column_count() - 1);
  }

 private:
  static T normalize(T value) {
    return std::isfinite(value) ? value + T{0} : std::numeric_limits<T>::quiet_NaN();
  }

  const BasicMatrix<T>& rows_;
  std::span<const uint32_t> features_;
  Buffer<double> min_values_;
  // Empty unless the rows are wide.
  Buffer<uint64_t> hash_keys_;
  // All features are selected, in table order, and no fitted row has a missing value.
  bool is_contiguous_;
};

constexpr size_t kPrefetchDistance = 24;

template <class T>
Buffer<uint64_t> sort_rows_by_hash(const TableStatistics& statistics, const NormalizedRows<T>& normalized) {
  Buffer<uint64_t> keys(statistics.row_statuses.size());
  parallel_for_blocks(keys.size(), 4 * normalized.feature_count() + 4, [&](IndexRange block) {
    Buffer<T> scratch;
    for (size_t row = block.begin; row < block.end; ++row) {
      keys[row] = statistics.row_statuses[row] == RowStatus::fitted
                      ? pack_sort_key(normalized.hash_row(row, scratch), row)
                      : UINT64_MAX;
    }
  });
  sort_keys(keys);
  keys.resize(statistics.fitted_count);
  return keys;
}

// Partitions `keys` into chunks without splitting a run of equal hashes.
Buffer<size_t> compute_chunk_starts(const Buffer<uint64_t>& keys, size_t cost_per_key) {
  const ChunkPartition chunks(keys.size(), cost_per_key);
  Buffer<size_t> starts;
  for (size_t chunk = 0; chunk < chunks.size(); ++chunk) {
    starts.push_back(
        std::ranges::lower_bound(keys, pack_sort_key(get_sort_value(keys[chunks[chunk].begin]), 0)) -
        keys.begin());
  }
  starts.push_back(keys.size());
  return starts;
}

// Sorts rows whose hashes collide, then replaces each hash by 1 if its row starts a point, else 0. Returns
// the point count.
size_t mark_unique_rows(std::span<uint64_t> keys, const auto& normalized) {
  const auto is_different = [&](size_t a, size_t b) {
    return normalized.compare_rows(get_sort_index(keys[a]), get_sort_index(keys[b])) != 0;
  };
  const size_t cost = 16 + 4 * normalized.feature_count();
  size_t point_count = 0;
  InterruptPoller poller;
  for (size_t begin = 0, end = 0; begin < keys.size(); begin = end) {
    bool has_collision = false;
    for (end = begin + 1; end < keys.size() && get_sort_value(keys[end]) == get_sort_value(keys[begin]);
         ++end) {
      if (end + kPrefetchDistance < keys.size())
        normalized.prefetch_row(get_sort_index(keys[end + kPrefetchDistance]));
      has_collision = has_collision || is_different(begin, end);
      poller.add_cost(cost);
    }
    if (has_collision) {
      sort_by(keys.subspan(begin, end - begin), cost, [&](uint64_t a, uint64_t b) {
        return normalized.compare_rows(get_sort_index(a), get_sort_index(b)) < 0;
      });
    }
    for (size_t i = begin; i < end; ++i) {
      const bool starts_point = i == begin || (has_collision && is_different(i - 1, i));
      keys[i] = pack_sort_key(starts_point ? 1 : 0, get_sort_index(keys[i]));
      point_count += starts_point ? 1 : 0;
      poller.add_cost(has_collision ? cost : 4);
    }
  }
  return point_count;
}

// Sums the weights in ascending order, since a floating-point sum depends on its order.
double sum_row_weights(const FeatureTable& table, std::span<const uint64_t> rows, Buffer<uint64_t>& scratch) {
  if (!table.has_weights()) return static_cast<double>(rows.size());
  if (rows.size() == 1) return table.get_weight(get_sort_index(rows[0]));
  scratch.resize(rows.size());
  for_each_index({0, rows.size()}, 16, [&](size_t i) {
    scratch[i] = std::bit_cast<uint64_t>(table.get_weight(get_sort_index(rows[i])));
  });
  sort_keys(scratch);
  double total = 0;
  for_each_index({0, rows.size()}, 4, [&](size_t i) { total += std::bit_cast<double>(scratch[i]); });
  return total;
}

template <class T>
struct GatheredRows {
  BasicMatrix<T> values;
  Buffer<double> weights;
  Buffer<uint32_t> row_to_point = {};
};

// If `point_to_row` is not empty, records each point's row index there instead of copying the row.
template <class T>
void gather_points(const FeatureTable& table, const NormalizedRows<T>& normalized,
                   std::span<const uint64_t> keys, size_t point_index, GatheredRows<T>& out,
                   Buffer<uint32_t>& point_to_row) {
  Buffer<uint64_t> scratch;
  InterruptPoller poller;
  for (size_t begin = 0, end = 0; begin < keys.size(); begin = end, ++point_index) {
    if (point_to_row.empty()) {
      if (begin + kPrefetchDistance < keys.size())
        normalized.prefetch_row(get_sort_index(keys[begin + kPrefetchDistance]));
      normalized.copy_row(get_sort_index(keys[begin]), out.values[point_index]);
    } else {
      point_to_row[point_index] = get_sort_index(keys[begin]);
    }
    do {
      if (!out.row_to_point.empty()) out.row_to_point[get_sort_index(keys[end])] = point_index;
      poller.add_cost(32 + 2 * normalized.feature_count());
      ++end;
    } while (end < keys.size() && get_sort_value(keys[end]) == 0);
    out.weights[point_index] = sum_row_weights(table, keys.subspan(begin, end - begin), scratch);
  }
}

// Moves row `sources[i]` to row i, and drops the other rows. `sources` has no duplicates.
template <class T>
BasicMatrix<T> permute_rows(BasicMatrix<T> rows, Buffer<uint32_t> sources,
                            const NormalizedRows<T>& normalized) {
  Buffer<bool> is_source(rows.row_count(), false);
  for_each_index({0, sources.size()}, 16, [&](size_t i) { is_source[sources[i]] = true; });
  // Each move reads the row that the next move overwrites. A task runs a fixed number of moves, so a row is
  // saved first if another task overwrites it, or if it closes a cycle.
  constexpr size_t kMovesPerTask = 256;
  struct Move {
    uint32_t to;
    uint32_t from;
    bool is_from_saved;
  };
  Buffer<Move> moves;
  BasicMatrix<T> saved_rows(0, rows.column_count());
  InterruptPoller poller;
  // Chains start at an index whose row is not a source. The remaining indices form cycles.
  for (const bool is_cycle_pass : {false, true}) {
    for (uint32_t first = 0; first < sources.size(); ++first) {
      if (is_source[first] != is_cycle_pass) continue;
      for (uint32_t to = first; to < sources.size() && sources[to] != kNoPoint;) {
        const uint32_t from = std::exchange(sources[to], kNoPoint);
        const bool is_saved = from != to && (from == first || (moves.size() + 1) % kMovesPerTask == 0);
        moves.push_back({to, is_saved ? static_cast<uint32_t>(saved_rows.row_count()) : from, is_saved});
        if (is_saved) saved_rows.add_row(rows[from]);
        poller.add_cost(64 + rows.column_count() / 64);
        to = from;
      }
    }
  }
  run_parallel_tasks((moves.size() + kMovesPerTask - 1) / kMovesPerTask, [&](size_t task) {
    const IndexRange range{task * kMovesPerTask, std::min(moves.size(), (task + 1) * kMovesPerTask)};
    for_each_index(range, 2 * rows.column_count(), [&](size_t m) {
      if (m + 2 < moves.size()) {
        for (size_t j = 0; j < kMaxNarrowArrayLength; j += 64 / sizeof(T))
          __builtin_prefetch(rows[moves[m + 2].to] + j);
      }
      normalized.copy_values((moves[m].is_from_saved ? saved_rows : rows)[moves[m].from], rows[moves[m].to]);
    });
  });

  const size_t stride = rows.column_count();
  const size_t feature_count = normalized.feature_count();
  Buffer<T> values = rows.extract_values();
  for_each_index({0, feature_count < stride ? sources.size() : 0}, 2 * feature_count, [&](size_t i) {
    std::memmove(&values[i * feature_count], &values[i * stride], feature_count * sizeof(T));
  });
  values.resize(sources.size() * feature_count);
  values.shrink_to_fit();
  return {std::move(values), sources.size(), feature_count};
}

// If TableType is not const, the values of `table` may be moved from.
template <class TableType, class T>
UniqueRows collect_unique_rows(TableType& table, const BasicMatrix<T>& rows,
                               const TableStatistics& statistics, std::span<const uint32_t> features,
                               bool build_row_map) {
  constexpr bool kCanMoveValues = !std::is_const_v<TableType>;
  ProgressPhase phase("deduplicating rows");
  const NormalizedRows normalized(rows, statistics, features);
  Buffer<uint64_t> keys = sort_rows_by_hash(statistics, normalized);
  phase.set_progress(0.5);

  const Buffer<size_t> starts = compute_chunk_starts(keys, 16 + normalized.feature_count());
  const size_t chunk_count = starts.size() - 1;
  const auto get_chunk_keys = [&](size_t chunk) {
    return std::span(keys).subspan(starts[chunk], starts[chunk + 1] - starts[chunk]);
  };
  Buffer<size_t> first_point_indices(chunk_count);
  run_parallel_tasks(chunk_count, [&](size_t chunk) {
    first_point_indices[chunk] = mark_unique_rows(get_chunk_keys(chunk), normalized);
  });
  size_t point_count = 0;
  for (size_t& count : first_point_indices) point_count += std::exchange(count, point_count);

  // Rows with many features move efficiently one at a time, and a copy would double the memory.
  const bool in_place = kCanMoveValues && normalized.feature_count() >= (table.is_float32() ? 1 : 256) &&
                        std::ranges::adjacent_find(features, std::greater_equal()) == features.end();
  Buffer<uint32_t> point_to_row(in_place ? point_count : 0);
  GatheredRows<T> out{{in_place ? 0 : point_count, normalized.feature_count()}, Buffer<double>(point_count)};
  if (build_row_map) out.row_to_point.assign(table.row_count(), kNoPoint);
  run_parallel_tasks(chunk_count, [&](size_t chunk) {
    gather_points(table, normalized, get_chunk_keys(chunk), first_point_indices[chunk], out, point_to_row);
  });
  if constexpr (kCanMoveValues) {
    if (in_place)
      out.values = permute_rows(table.template extract_values<T>(), std::move(point_to_row), normalized);
  }
  using PointSet = std::conditional_t<std::is_same_v<T, float>, CompactPoints, Points>;
  PointSet points{std::move(out.values), std::move(out.weights)};
  points.space.numeric_dims = features.size();
  return {std::move(points), std::move(out.row_to_point)};
}

}  // namespace

UniqueRows deduplicate_rows(const FeatureTable& table, const TableStatistics& statistics,
                            std::span<const uint32_t> features, bool build_row_map) {
  return table.visit_values([&](const auto& rows) {
    return collect_unique_rows(table, rows, statistics, features, build_row_map);
  });
}

UniqueRows deduplicate_rows(FeatureTable&& table, const TableStatistics& statistics,
                            std::span<const uint32_t> features, bool build_row_map) {
  return table.visit_values([&](const auto& rows) {
    return collect_unique_rows(table, rows, statistics, features, build_row_map);
  });
}

}  // namespace pgc
