// A call site's cache of decoded method or model arguments. A join may supply a few distinct values in any
// order, each on a million rows.
#pragma once

#include <list>
#include <unordered_map>
#include <unordered_set>

#include "pg/types/model_datum.h"
#include "runtime/statement_budget.h"

namespace pgc::pg {

template <class Entry>
class DecodedCache {
 public:
  const std::shared_ptr<Entry>& get(Datum value) {
    const DatumCacheKey key(value);
    if (slots_.empty() || key != slots_.front().key) [[unlikely]] {
      select_entry(key, value);
    }
    return slots_.front().entry;
  }

  // For a query that is idle. An entry that had to be decoded again after an earlier call is kept until the
  // query is finished, so that a loop of FETCH does not decode it each time.
  void release_unused(bool is_finished) {
    constexpr size_t kMaxReleasedCount = 1024;
    for (auto next = slots_.begin(); next != slots_.end();) {
      const auto slot = next++;
      if (!is_finished && slot->is_reused) continue;
      if (released_.size() == kMaxReleasedCount) released_.clear();
      if (!is_finished) released_.insert(slot->key);
      erase_slot(slot);
    }
  }

 private:
  struct Slot {
    DatumCacheKey key;
    MemoryReservation overhead;
    std::shared_ptr<Entry> entry;
    size_t bytes;
    bool is_reused;
    // The value of `miss_count_` at the last lookup.
    size_t last_use = 0;
  };
  using SlotIterator = std::list<Slot>::iterator;

  struct Hash {
    size_t operator()(const DatumCacheKey& key) const { return key.digest_or_toast_id; }
  };

  void erase_slot(SlotIterator slot) {
    bytes_ -= slot->bytes;
    slots_by_key_.erase(slot->key);
    slots_.erase(slot);
  }

  // A join often cycles through its models, and evicting the least recently used would then miss on every
  // row. So the most recently used goes, unless another has been unused for long.
  void evict_entry() {
    const bool is_stale = miss_count_ - slots_.back().last_use > 8 * slots_.size();
    erase_slot(is_stale ? std::prev(slots_.end()) : slots_.begin());
  }

  // A statement may have many call sites.
  bool is_full() const {
    const size_t limit = budget::get_statement_limit();
    return bytes_ > limit / 4 || (budget::get_statement_bytes() > limit / 2 && bytes_ > limit / 64);
  }

  void select_entry(const DatumCacheKey& key, Datum value) {
    if (const auto found = slots_by_key_.find(key); found != slots_by_key_.end()) {
      slots_.splice(slots_.begin(), slots_, found->second);
    } else {
      ++miss_count_;
      while (is_full()) evict_entry();
      try {
        add_entry(key, value);
      } catch (const Error& error) {
        if (error.get_code() != ErrorCode::out_of_memory || slots_.empty()) throw;
        while (!slots_.empty()) erase_slot(slots_.begin());
        add_entry(key, value);
      }
    }
    slots_.front().last_use = miss_count_;
  }

  void add_entry(const DatumCacheKey& key, Datum value) {
    const size_t previous_bytes = budget::get_reserved_bytes();
    // Built separately, so that a failed allocation leaves the cache consistent.
    std::list<Slot> added;
    added.push_back({key, MemoryReservation(sizeof(Entry) + 1024), std::make_shared<Entry>(value),
                     budget::get_reserved_bytes() - previous_bytes, released_.contains(key)});
    slots_by_key_.emplace(key, added.begin());
    bytes_ += added.front().bytes;
    slots_.splice(slots_.begin(), added);
  }

  // The most recently used is first.
  std::list<Slot> slots_;
  std::unordered_map<DatumCacheKey, SlotIterator, Hash> slots_by_key_;
  std::unordered_set<DatumCacheKey, Hash> released_;
  size_t bytes_ = 0;
  size_t miss_count_ = 0;
};

}  // namespace pgc::pg
