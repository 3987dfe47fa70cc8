// Deterministic parallel loops. The partition depends only on the problem size, never on the thread count,
// and partial results are combined in a fixed order, so results are bitwise reproducible.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/buffer.h"
#include "runtime/execution_context.h"
#include "runtime/interrupt.h"

namespace pgc {

// Calls task(i) for i in [0, task_count). A nested loop runs on the thread of the enclosing task.
template <class Task>
void run_parallel_tasks(size_t task_count, const Task& task) {
  run_tasks(
      task_count, [](const void* closure, size_t i) { (*static_cast<const Task*>(closure))(i); }, &task);
}

// Partitions [0, item_count) into at most `max_chunks` equal chunks, each costly enough to justify a task,
// that start at multiples of `alignment`.
class ChunkPartition {
 public:
  static constexpr size_t kMaxChunks = 32;

  ChunkPartition(size_t item_count, size_t cost_per_item, size_t max_chunks = kMaxChunks,
                 size_t alignment = 1)
      : item_count_(item_count),
        alignment_(alignment),
        unit_count_((item_count + alignment - 1) / alignment) {
    constexpr size_t kMinChunkCost = size_t{1} << 16;
    chunk_count_ = std::bit_floor(
        std::max<size_t>(1, std::min({item_count * cost_per_item / kMinChunkCost, max_chunks, unit_count_})));
  }

  size_t size() const { return chunk_count_; }
  IndexRange operator[](size_t chunk_index) const {
    return {get_chunk_begin(chunk_index), get_chunk_begin(chunk_index + 1)};
  }

 private:
  size_t get_chunk_begin(size_t chunk_index) const {
    return std::min(item_count_, unit_count_ * chunk_index / chunk_count_ * alignment_);
  }

  size_t item_count_;
  size_t alignment_;
  size_t unit_count_;
  size_t chunk_count_;
};

// Calls body(IndexRange) over [0, item_count), on all threads, with interrupt checks.
template <class Body>
void parallel_for_blocks(size_t item_count, size_t cost_per_item, const Body& body) {
  const ChunkPartition chunks(item_count, cost_per_item);
  run_parallel_tasks(chunks.size(),
                     [&](size_t chunk_index) { for_each_block(chunks[chunk_index], cost_per_item, body); });
}

// Calls body(i) for i in [0, item_count), on all threads, with interrupt checks.
template <class Body>
void parallel_for(size_t item_count, size_t cost_per_item, const Body& body) {
  parallel_for_blocks(item_count, cost_per_item, [&](IndexRange block) {
    for (size_t i = block.begin; i < block.end; ++i) body(i);
  });
}

// The indices from 0 to `count` - 1.
inline Buffer<uint32_t> make_index_range(size_t count) {
  Buffer<uint32_t> indices(count);
  for_each_index({0, count}, 1, [&](size_t i) { indices[i] = static_cast<uint32_t>(i); });
  return indices;
}

// Reduces [0, item_count) to `value_count` values that start at `initial`. body(IndexRange, double* partial)
// accumulates a block into a chunk's partial result, and merge(a, b) combines the values of two chunks.
template <class Body, class Merge>
Buffer<double> parallel_reduce(size_t item_count, size_t cost_per_item, size_t value_count, double initial,
                               const Body& body, const Merge& merge) {
  // The chunk count is limited so that merging costs no more than the items do. The padding in `stride`
  // prevents false sharing.
  const ChunkPartition chunks(
      item_count, cost_per_item,
      std::clamp<size_t>(item_count * cost_per_item / (16 * value_count + 1), 1, ChunkPartition::kMaxChunks));
  const size_t stride = chunks.size() == 1 ? value_count : value_count + 16;
  Buffer<double> partials(chunks.size() * stride, initial);
  run_parallel_tasks(chunks.size(), [&](size_t chunk_index) {
    for_each_block(chunks[chunk_index], cost_per_item,
                   [&](IndexRange block) { body(block, partials.data() + chunk_index * stride); });
  });
  for (size_t chunk_index = 1; chunk_index < chunks.size(); ++chunk_index) {
    for_each_index({0, value_count}, 2,
                   [&](size_t i) { partials[i] = merge(partials[i], partials[chunk_index * stride + i]); });
  }
  partials.resize(value_count);
  return partials;
}

template <class Body>
Buffer<double> parallel_sums(size_t item_count, size_t cost_per_item, size_t value_count, const Body& body) {
  return parallel_reduce(item_count, cost_per_item, value_count, 0.0, body,
                         [](double a, double b) { return a + b; });
}

// The sum of term(i) over [0, item_count).
template <class Term>
double parallel_sum(size_t item_count, size_t cost_per_item, const Term& term) {
  return parallel_sums(item_count, cost_per_item, 1, [&](IndexRange block, double* total) {
    double sum = 0;
    for (size_t i = block.begin; i < block.end; ++i) sum += term(i);
    *total += sum;
  })[0];
}

}  // namespace pgc
