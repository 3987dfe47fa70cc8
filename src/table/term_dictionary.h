// The distinct terms of a sparse column. Unlike StringPool, it finds a short term with one memory access,
// which matters because every nonzero of the input requires a lookup.
#pragma once

#include <cstring>
#include <string_view>

#include "runtime/buffer.h"
#include "runtime/random.h"

namespace pgc {

// Assigns the IDs 0, 1, ... to distinct terms in insertion order.
class TermDictionary {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  TermDictionary() : slots_(kInitialSlotCount, {}) {}

  // Depends only on `term`. Among terms of one length up to 8 bytes, it is injective.
  static uint64_t hash_text(std::string_view term) {
    const size_t length = term.size();
    if (length > kMaxInlineLength) return hash_long_text(term);
    uint64_t word = 0;
    if (length >= 4) {
      word = uint64_t{load_word<uint32_t>(term, 0)} << 32 | load_word<uint32_t>(term, length - 4);
    } else if (length > 0) {
      word = load_word<uint8_t>(term, 0) << 16 | load_word<uint8_t>(term, length / 2) << 8 |
             load_word<uint8_t>(term, length - 1);
    }
    return hash_term(word, length);
  }

  size_t size() const { return end_offsets_.size(); }
  // Valid until the next call of add().
  std::string_view get_text(uint32_t id) const {
    return {bytes_.data() + (id == 0 ? 0 : end_offsets_[id - 1]), bytes_.data() + end_offsets_[id]};
  }

  // In these three, `hash` is hash_text(term).
  void prefetch_slot(uint64_t hash) const { __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]); }
  uint32_t find(std::string_view term, uint64_t hash) const {
    for (size_t index = hash;; ++index) {
      const Slot& slot = slots_[index & (slots_.size() - 1)];
      if (slot.id == kAbsent || (slot.hash == hash && slot.length == term.size() &&
                                 (term.size() <= kMaxInlineLength || get_text(slot.id) == term)))
        return slot.id;
    }
  }
  // Returns the ID of `term`, and inserts it if it is absent.
  uint32_t add(std::string_view term, uint64_t hash) {
    const uint32_t id = find(term, hash);
    return id != kAbsent ? id : insert_term(term, hash);
  }

 private:
  static constexpr size_t kMaxInlineLength = 8;
  static constexpr size_t kInitialSlotCount = 16;

  struct Slot {
    uint64_t hash = 0;
    uint32_t length = 0;
    uint32_t id = kAbsent;
  };

  template <class Word>
  static Word load_word(std::string_view text, size_t offset) {
    Word word;
    std::memcpy(&word, text.data() + offset, sizeof word);
    return word;
  }
  static uint64_t hash_long_text(std::string_view term);
  uint32_t insert_term(std::string_view term, uint64_t hash);
  void insert_slot(const Slot& slot);

  Buffer<Slot> slots_;
  Buffer<char> bytes_;
  Buffer<size_t> end_offsets_;
};

}  // namespace pgc
