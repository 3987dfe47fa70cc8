#include "table/term_dictionary.h"

#include "runtime/error.h"
#include "runtime/limits.h"

namespace pgc {

uint64_t TermDictionary::hash_long_text(std::string_view term) {
  if (term.size() > 2 * sizeof(uint64_t)) return hash_bytes(term);
  return mix64(hash_term(load_word<uint64_t>(term, 0), term.size()) +
               load_word<uint64_t>(term, term.size() - sizeof(uint64_t)));
}

void TermDictionary::insert_slot(const Slot& slot) {
  const size_t mask = slots_.size() - 1;
  size_t index = slot.hash & mask;
  while (slots_[index].id != kAbsent) index = (index + 1) & mask;
  slots_[index] = slot;
}

uint32_t TermDictionary::insert_term(std::string_view term, uint64_t hash) {
  if (size() == limits::kMaxTerms) {
    throw Error(ErrorCode::limit_exceeded,
                concat("sparse feature has more than ", limits::kMaxTerms, " distinct terms"),
                "Remove the rare terms.");
  }
  if (2 * size() >= slots_.size()) {
    const Buffer<Slot> old_slots = std::exchange(slots_, Buffer<Slot>(2 * slots_.size(), {}));
    for_each_index({0, old_slots.size()}, 32, [&](size_t index) {
      if (old_slots[index].id != kAbsent) insert_slot(old_slots[index]);
    });
  }
  const auto id = static_cast<uint32_t>(size());
  bytes_.append(term);
  end_offsets_.push_back(bytes_.size());
  insert_slot({hash, static_cast<uint32_t>(term.size()), id});
  return id;
}

}  // namespace pgc
