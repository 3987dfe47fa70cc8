// Item indices ordered by group with a counting sort, in compressed sparse row (CSR) form.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/buffer.h"

namespace pgc {

class GroupedIndices {
 public:
  // get_group(i) is less than `group_count`, or negative if item i is in no group. A group may be empty.
  template <class GetGroup>
  GroupedIndices(size_t item_count, size_t group_count, const GetGroup& get_group)
      : offsets_(group_count + 1, 0) {
    for_each_index({0, item_count}, 8, [&](size_t i) {
      if (const int64_t group = get_group(i); group >= 0) ++offsets_[group + 1];
    });
    for_each_index({0, group_count}, 2, [&](size_t group) { offsets_[group + 1] += offsets_[group]; });
    indices_.resize(offsets_.back());
    Buffer<uint32_t> write_offsets = offsets_;
    for_each_index({0, item_count}, 16, [&](size_t i) {
      if (const int64_t group = get_group(i); group >= 0) indices_[write_offsets[group]++] = i;
    });
  }
  template <class GroupId>
  GroupedIndices(std::span<const GroupId> group_ids, size_t group_count)
      : GroupedIndices(group_ids.size(), group_count, [&](size_t i) { return group_ids[i]; }) {}

  size_t group_count() const { return offsets_.size() - 1; }
  // All indices, ordered by group and ascending within each group.
  std::span<const uint32_t> get_indices() const { return indices_; }
  // The range of `group` in get_indices().
  IndexRange get_range(size_t group) const { return {offsets_[group], offsets_[group + 1]}; }
  std::span<const uint32_t> get_members(size_t group) const {
    return get_indices().subspan(offsets_[group], get_range(group).size());
  }

 private:
  Buffer<uint32_t> offsets_;
  Buffer<uint32_t> indices_;
};

}  // namespace pgc
