#include "runtime/dense_id_map.h"

#include <gtest/gtest.h>

#include <unordered_map>

#include "runtime/random.h"

namespace pgc {
namespace {

struct UniformHash {
  uint64_t operator()(uint64_t key) const { return mix64(key); }
};

// Every probe sequence starts in one of the last 4 slots, and so wraps around.
struct CollidingHash {
  uint64_t operator()(uint64_t key) const { return ~(key % 4); }
};

void expect_same_ids_as_unordered_map(auto map, size_t key_count) {
  SplitMix64 random(key_count);
  std::unordered_map<uint64_t, uint32_t> expected_ids;
  for (size_t i = 0; i < 3 * key_count; ++i) {
    const uint64_t key = random.next_below(key_count);
    const auto [entry, is_new] = expected_ids.try_emplace(key, expected_ids.size());
    ASSERT_EQ(map.find(key), is_new ? IdHashTable::kAbsent : entry->second);
    ASSERT_EQ(map.add(key), entry->second);
    ASSERT_EQ(map.size(), expected_ids.size());
  }
  for (const auto& [key, id] : expected_ids) ASSERT_EQ(map.find(key), id);
}

TEST(DenseIdMap, MatchesUnorderedMap) {
  expect_same_ids_as_unordered_map(DenseIdMap<uint64_t, UniformHash>(), 20000);
  expect_same_ids_as_unordered_map(DenseIdMap<uint64_t, UniformHash, 4>(), 20000);
}

TEST(DenseIdMap, MatchesUnorderedMapWhenHashesCollide) {
  expect_same_ids_as_unordered_map(DenseIdMap<uint64_t, CollidingHash>(), 500);
}

TEST(DenseIdMap, DistinguishesEqualKeysByPredicate) {
  DenseIdMap<uint64_t, UniformHash> map;
  for (uint32_t id = 0; id < 1000; ++id) ASSERT_EQ(map.append_key(id % 10), id);
  for (uint32_t id = 0; id < 1000; ++id) {
    const auto is_match = [&](uint32_t candidate_id) { return candidate_id == id; };
    ASSERT_EQ(map.get_keys()[id], id % 10);
    ASSERT_EQ(map.find_if(id % 10, is_match), id);
    ASSERT_EQ(map.find_if(id % 10 + 1, is_match), IdHashTable::kAbsent);
  }
}

}  // namespace
}  // namespace pgc
