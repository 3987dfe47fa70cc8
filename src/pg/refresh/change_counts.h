// Per-group counts of the rows that a run read and changed.
#pragma once

#include <array>
#include <map>

#include "model/model.h"

namespace pgc::pg {

enum class ChangeKind : uint8_t { moved, regrouped, added, removed };

class ChangeCounts {
 public:
  struct Counts {
    size_t row_count = 0;
    size_t skipped_count = 0;
    size_t moved_count = 0;
    size_t added_count = 0;
    size_t removed_count = 0;
  };

  void count_row(uint32_t group, int32_t cluster) {
    increment_count(group, &Counts::row_count);
    if (cluster == kSkippedRow) increment_count(group, &Counts::skipped_count);
  }
  // `from` or `to` is kSkippedRow if the row has no cluster.
  void count_change(uint32_t group, ChangeKind change, int32_t from, int32_t to);

  Counts get_group_counts(size_t group) const { return group < counts_.size() ? counts_[group] : Counts(); }
  const Counts& get_total_counts() const { return total_; }
  // A list of {"from", "to", "rows", "change"}, as cluster.moves returns them.
  Json build_moves_json(uint32_t group) const;

 private:
  void increment_count(uint32_t group, size_t Counts::* field) {
    while (counts_.size() <= group) counts_.push_back({});
    ++(counts_[group].*field);
    ++(total_.*field);
  }

  Buffer<Counts> counts_;
  Counts total_;
  std::map<std::tuple<uint32_t, ChangeKind, int32_t, int32_t>, size_t> moves_;
  MemoryReservation moves_memory_;
};

}  // namespace pgc::pg
