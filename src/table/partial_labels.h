// The values of the source arguments `must_link` and `seed_labels` in the rows of a FeatureTable.
#pragma once

#include <memory>
#include <span>

#include "runtime/string_pool.h"

namespace pgc {

// An ID depends on the order in which the rows were read, so no result may depend on its value.
struct PartialLabels {
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Dictionary {
    bool has_link_column = false;
    bool has_seed_column = false;
    // By link ID: the hash of its value.
    Buffer<uint64_t> link_hashes;
    // By seed ID: the label in UTF-8.
    StringPool seed_names;
  };

  bool has_links() const { return dictionary->has_link_column; }
  bool has_seeds() const { return dictionary->has_seed_column; }
  uint32_t get_link_id(size_t row) const { return has_links() ? link_ids[row] : kNone; }
  uint32_t get_seed_id(size_t row) const { return has_seeds() ? seed_ids[row] : kNone; }
  bool is_set(size_t row) const { return get_link_id(row) != kNone || get_seed_id(row) != kNone; }
  // Depends on the row's two values, not on their IDs. 0 if both are NULL.
  uint64_t hash_row(size_t row) const;
  PartialLabels select_rows(std::span<const uint32_t> row_indices) const;

  std::shared_ptr<const Dictionary> dictionary;
  // By row, with kNone for NULL. Empty without the column.
  Buffer<uint32_t> link_ids = {};
  Buffer<uint32_t> seed_ids = {};
};

}  // namespace pgc
