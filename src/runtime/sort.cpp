#include "runtime/sort.h"

#include <hwy/contrib/sort/vqsort.h>

#include <array>
#include <bit>

#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr size_t kBucketBits = 6;
constexpr size_t kBucketCount = size_t{1} << kBucketBits;

void sort_small(std::span<uint64_t> keys) {
  if (keys.size() < 64) {
    std::sort(keys.begin(), keys.end());
  } else {
    hwy::Sorter()(keys.data(), keys.size(), hwy::SortAscending());
  }
}

// The mask of the bits in which any two `keys` differ.
uint64_t find_differing_bits(std::span<const uint64_t> keys) {
  std::atomic<uint64_t> combined_bits{0};
  parallel_for_blocks(keys.size(), 1, [&](IndexRange block) {
    uint64_t bits = 0;
    for (size_t i = block.begin; i < block.end; ++i) bits |= keys[i] ^ keys[0];
    combined_bits |= bits;
  });
  return combined_bits;
}

// MSD radix sort. VQSort is not interruptible, so long input is first partitioned into buckets by its leading
// bits.
void radix_sort(std::span<uint64_t> keys, std::span<uint64_t> scratch) {
  constexpr size_t kMaxDirectSortSize = size_t{1} << 18;
  if (keys.size() <= kMaxDirectSortSize) {
    sort_small(keys);
    return;
  }
  const size_t bit_count = std::bit_width(find_differing_bits(keys));
  if (bit_count == 0) return;
  const size_t shift = bit_count > kBucketBits ? bit_count - kBucketBits : 0;
  const auto get_bucket = [shift](uint64_t key) { return (key >> shift) % kBucketCount; };

  const ChunkPartition chunks(keys.size(), 4);
  Buffer<std::array<size_t, kBucketCount>> offsets(chunks.size(), {});
  run_parallel_tasks(chunks.size(), [&](size_t chunk_index) {
    for_each_index(chunks[chunk_index], 2, [&](size_t i) { ++offsets[chunk_index][get_bucket(keys[i])]; });
  });
  std::array<size_t, kBucketCount + 1> bucket_offsets{};
  for (size_t bucket = 0, offset = 0; bucket < kBucketCount; ++bucket) {
    for (auto& chunk_offsets : offsets) offset += std::exchange(chunk_offsets[bucket], offset);
    bucket_offsets[bucket + 1] = offset;
  }
  run_parallel_tasks(chunks.size(), [&](size_t chunk_index) {
    for_each_index(chunks[chunk_index], 4,
                   [&](size_t i) { scratch[offsets[chunk_index][get_bucket(keys[i])]++] = keys[i]; });
  });
  run_parallel_tasks(kBucketCount, [&](size_t bucket) {
    const IndexRange range{bucket_offsets[bucket], bucket_offsets[bucket + 1]};
    for_each_index(range, 1, [&](size_t i) { keys[i] = scratch[i]; });
    radix_sort(keys.subspan(range.begin, range.size()), scratch.subspan(range.begin, range.size()));
  });
}

// Maps `value` to an unsigned integer with the same ordering.
uint64_t to_ordered_bits(double value) {
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  return (bits >> 63) != 0 ? ~bits : bits | uint64_t{1} << 63;
}

}  // namespace

void sort_keys(std::span<uint64_t> keys) {
  if (keys.size() <= size_t{1} << 16) {
    sort_small(keys);
    return;
  }
  Buffer<uint64_t> scratch(keys.size());
  radix_sort(keys, scratch);
}

Buffer<uint32_t> argsort(const double* values, size_t count, size_t stride) {
  // Sorts by the upper 32 bits of each value, then each run of equal upper bits by the lower 32 bits.
  Buffer<uint64_t> keys(count);
  parallel_for(count, 8,
               [&](size_t i) { keys[i] = pack_sort_key(to_ordered_bits(values[i * stride]) >> 32, i); });
  sort_keys(keys);

  InterruptPoller poller;
  for (size_t begin = 0, end = 0; begin < count; begin = end) {
    for (; end < count && get_sort_value(keys[end]) == get_sort_value(keys[begin]); ++end)
      poller.add_cost(32);
    if (end - begin == 1) continue;
    bool is_sorted = true;
    for_each_index({begin, end}, 32, [&](size_t i) {
      const uint32_t index = get_sort_index(keys[i]);
      keys[i] = pack_sort_key(static_cast<uint32_t>(to_ordered_bits(values[index * stride])), index);
      is_sorted &= i == begin || keys[i - 1] < keys[i];
    });
    // A run of equal values is already in index order.
    if (!is_sorted) sort_keys({&keys[begin], end - begin});
  }

  Buffer<uint32_t> order(count);
  parallel_for(count, 1, [&](size_t i) { order[i] = get_sort_index(keys[i]); });
  return order;
}

}  // namespace pgc
