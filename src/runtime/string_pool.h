// Interned strings in budgeted memory.
#pragma once

#include <functional>
#include <string_view>

#include "runtime/dense_id_map.h"
#include "runtime/random.h"

namespace pgc {

// Assigns the IDs 0, 1, ... to distinct strings in insertion order.
class StringPool {
 public:
  static constexpr uint32_t kAbsent = IdHashTable::kAbsent;

  size_t size() const { return end_offsets_.size(); }
  // Valid until the next call of add().
  std::string_view get_text(uint32_t id) const {
    return {bytes_.data() + (id == 0 ? 0 : end_offsets_[id - 1]), bytes_.data() + end_offsets_[id]};
  }

  uint32_t find(std::string_view text) const {
    return hashes_.find_if(hash_bytes(text), [&](uint32_t id) { return get_text(id) == text; });
  }
  // Returns the ID of `text`, and inserts it if it is absent.
  uint32_t add(std::string_view text) {
    if (const uint32_t id = find(text); id != kAbsent) return id;
    bytes_.append(text);
    end_offsets_.push_back(bytes_.size());
    return hashes_.append_key(hash_bytes(text));
  }

 private:
  DenseIdMap<uint64_t, std::identity> hashes_;
  Buffer<char> bytes_;
  Buffer<size_t> end_offsets_;
};

}  // namespace pgc
