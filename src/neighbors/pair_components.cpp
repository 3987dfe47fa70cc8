#include "neighbors/pair_components.h"

#include "runtime/disjoint_sets.h"

namespace pgc {

Buffer<uint32_t> label_components(size_t item_count, std::span<const DistanceEntry> pairs) {
  DisjointSets sets(item_count);
  // On one thread: the unions write to random cache lines, which several threads would contend for.
  for_each_index({0, pairs.size()}, 128, [&](size_t i) { sets.unite(pairs[i].a, pairs[i].b); });
  Buffer<uint32_t> components(item_count);
  uint32_t component_count = 0;
  for_each_index({0, item_count}, 32, [&](size_t item) {
    const uint32_t root = sets.find(item);
    components[item] = root == item ? component_count++ : components[root];
  });
  return components;
}

}  // namespace pgc
