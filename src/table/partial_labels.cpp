#include "table/partial_labels.h"

namespace pgc {

uint64_t PartialLabels::hash_row(size_t row) const {
  const uint32_t link_id = get_link_id(row);
  const uint32_t seed_id = get_seed_id(row);
  return (link_id == kNone ? 0 : hash_term(dictionary->link_hashes[link_id], 0)) +
         (seed_id == kNone ? 0 : hash_term(hash_bytes(dictionary->seed_names.get_text(seed_id)), 1));
}

PartialLabels PartialLabels::select_rows(std::span<const uint32_t> row_indices) const {
  const auto select_ids = [&](const Buffer<uint32_t>& ids) {
    Buffer<uint32_t> selected(ids.empty() ? 0 : row_indices.size());
    for_each_index({0, selected.size()}, 8, [&](size_t i) { selected[i] = ids[row_indices[i]]; });
    return selected;
  };
  return {dictionary, select_ids(link_ids), select_ids(seed_ids)};
}

}  // namespace pgc
