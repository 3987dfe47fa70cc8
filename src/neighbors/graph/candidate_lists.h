// The nearest points found so far for each query of an approximate search. A list is ordered by distance code
// and then by point, so its final contents do not depend on the order in which threads insert.
#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "neighbors/graph/distance_codes.h"
#include "runtime/buffer.h"
#include "runtime/sort.h"

namespace pgc::ivf {

class CandidateLists {
 public:
  struct Candidate {
    uint32_t point;
    DistanceCode code;
  };

  // The list of query q is stored at positions[q], or at q if `positions` is empty. It must outlive the
  // lists.
  CandidateLists(size_t query_count, size_t length, std::span<const uint32_t> positions = {})
      : length_(length),
        positions_(positions),
        keys_(query_count * length, pack_sort_key(kMaxCode, UINT32_MAX)),
        thresholds_(query_count, kMaxCode),
        locks_(query_count, false) {}

  static size_t estimate_bytes(size_t query_count, size_t length) { return query_count * (8 * length + 5); }

  size_t get_length() const { return length_; }
  // The code of an unused element is kMaxCode.
  Candidate get_candidate(size_t query, size_t rank) const {
    const uint64_t key = keys_[get_position(query) * length_ + rank];
    return {get_sort_index(key), static_cast<DistanceCode>(get_sort_value(key))};
  }
  std::optional<DistanceCode> find_code(size_t query, uint32_t point) const {
    for (size_t rank = 0; rank < length_; ++rank) {
      if (const Candidate candidate = get_candidate(query, rank); candidate.point == point)
        return candidate.code;
    }
    return std::nullopt;
  }

  // The remaining functions are thread-safe.

  size_t get_position(size_t query) const { return positions_.empty() ? query : positions_[query]; }
  // The code of the last candidate; kMaxCode until the list is full.
  DistanceCode get_threshold(size_t query) const { return get_threshold_at(get_position(query)); }
  DistanceCode get_threshold_at(size_t position) const {
    return std::atomic_ref(thresholds_[position]).load(std::memory_order_relaxed);
  }

  void prefetch_at(size_t position) const {
    __builtin_prefetch(&keys_[position * length_]);
    __builtin_prefetch(&keys_[position * length_ + length_ - 1]);
  }
  // A point that is inserted twice must have the same code.
  void insert_at(size_t position, uint32_t point, DistanceCode code) {
    if (code > get_threshold_at(position)) return;
    const std::atomic_ref lock(locks_[position]);
    while (lock.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    uint64_t* keys = &keys_[position * length_];
    const uint64_t key = pack_sort_key(code, point);
    // A branchless binary search.
    size_t rank = 0;
    for (size_t count = length_; count > 1; count -= count / 2)
      rank += (keys[rank + count / 2 - 1] < key ? 1 : 0) * (count / 2);
    if (key < keys[rank]) {
      std::copy_backward(keys + rank, keys + length_ - 1, keys + length_);
      keys[rank] = key;
      std::atomic_ref(thresholds_[position])
          .store(static_cast<DistanceCode>(get_sort_value(keys[length_ - 1])), std::memory_order_relaxed);
    }
    lock.store(false, std::memory_order_release);
  }
  // For a list into which no other thread inserts, and which does not contain `point`. Returns the threshold.
  DistanceCode insert_exclusively(size_t position, uint32_t point, DistanceCode code) {
    const uint64_t key = pack_sort_key(code, point);
    // Rewriting the whole list is faster than the mispredicted branches of a search.
    uint64_t previous = 0;
    const std::span keys(&keys_[position * length_], length_);
    for (uint64_t& element : keys) {
      const uint64_t shifted = std::max(previous, key);
      previous = element;
      element = std::min(previous, shifted);
    }
    return thresholds_[position] = static_cast<DistanceCode>(get_sort_value(keys.back()));
  }
  // For a list into which no other thread inserts. `source` has lists of the same length.
  void copy_list(size_t position, const CandidateLists& source, size_t source_position) {
    std::copy_n(&source.keys_[source_position * length_], length_, &keys_[position * length_]);
    thresholds_[position] = source.thresholds_[source_position];
  }

 private:
  size_t length_;
  std::span<const uint32_t> positions_;
  Buffer<uint64_t> keys_;
  // std::atomic_ref requires a mutable object even to load.
  mutable Buffer<DistanceCode> thresholds_;
  Buffer<bool> locks_;
};

}  // namespace pgc::ivf
