#include "table/sparse_rows.h"

#include <bit>

namespace pgc {

double SparseRows::add_value(std::span<const TermValue> entries) {
  const size_t begin = term_ids_.size();
  uint32_t* const ids = term_ids_.append_uninitialized(entries.size());
  double* const numbers = numbers_.append_uninitialized(entries.size());
  term_hashes_.resize(std::max(term_hashes_.size(), entries.size()));
  uint64_t hash = 0;
  for_each_block({0, entries.size()}, 256, [&](IndexRange block) {
    for (size_t i = block.begin; i < block.end; ++i) {
      term_hashes_[i] = TermDictionary::hash_text(entries[i].term);
      terms_.prefetch_slot(term_hashes_[i]);
      numbers[i] = entries[i].value;
      hash += mix64(term_hashes_[i] ^ std::bit_cast<uint64_t>(numbers[i]));
    }
    for (size_t i = block.begin; i < block.end; ++i) ids[i] = terms_.add(entries[i].term, term_hashes_[i]);
  });
  // After a collision, the next code is tried.
  for (;; hash += kGoldenRatio) {
    const auto code = static_cast<double>(mix64(hash) >> 12);
    const uint32_t index = codes_.add(code);
    if (index == offsets_.size() - 1) {
      offsets_.push_back(term_ids_.size());
      return code;
    }
    if (std::ranges::equal(get_term_ids(index), std::span(ids, entries.size())) &&
        std::ranges::equal(get_numbers(index), std::span(numbers, entries.size()))) {
      term_ids_.resize(begin);
      numbers_.resize(begin);
      return code;
    }
  }
}

const Column* find_sparse_column(const FeatureTable& table) {
  for (const Column& column : table.get_columns()) {
    if (column.sparse_rows) return &column;
  }
  return nullptr;
}

void throw_unsupported_sparse_column(const Column& column) {
  throw Error(ErrorCode::feature_not_supported,
              concat("cannot use this function with a sparse feature of type ",
                     get_enum_name(column.sparse_type, kSparseTypeNames)),
              "Omit the column, or pass a model that was fitted on it.");
}

}  // namespace pgc
