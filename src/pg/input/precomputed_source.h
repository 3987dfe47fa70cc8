// A source for metric 'precomputed', whose rows are (key_a, key_b, distance).
#pragma once

#include <functional>
#include <memory>

#include "distance/sparse_distance_matrix.h"
#include "pg/input/key_dictionary.h"
#include "pg/input/pair_columns.h"

namespace pgc::pg {

struct ItemKeys {
  // By item. `result_type` is as for KeyStore, or InvalidOid for text.
  KeyStore make_key_store(Oid result_type) const;

  KeyDictionary dictionary;
  // By item: the ID of its key.
  Buffer<uint32_t> key_ids = {};
};

// The items are the distinct keys of each group. They are ordered by group, and within a group in an order
// that depends only on the keys.
struct PrecomputedSource {
  std::shared_ptr<const SparseDistanceMatrix> distances;
  // Replaces `distances`, which is then null, under PairOutput::components: see label_components.
  Buffer<uint32_t> components;
  std::shared_ptr<const ItemKeys> keys;
  // The index of each group's first item, then the item count.
  Buffer<uint32_t> group_starts;
};

// What is built from pairs without a distance column. Distances always yield a matrix, which validates them.
enum class PairOutput : uint8_t { matrix, components };

// Throws before it reads the source if the keys cannot be returned as the function's `key_type`.
PrecomputedSource read_precomputed_source(const Arguments& arguments, InputRequirements requirements,
                                          PairOutput output = PairOutput::matrix);

// Receives the group values and the key of each item, in order. It may raise a PostgreSQL error.
using ItemConsumer = std::function<void(std::span<const NullableDatum>)>;
PrecomputedSource read_precomputed_items(const Source& source, const ColumnRoles& roles,
                                         const std::vector<Attribute>& pair_columns,
                                         const std::optional<NodeSource>& nodes,
                                         const ItemConsumer& consume_item = {},
                                         PairOutput output = PairOutput::matrix);

}  // namespace pgc::pg
