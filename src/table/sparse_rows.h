// The values of a sparse column, each a list of terms with numbers. As with text, a table's cell holds only a
// code of the value, so equal rows have equal cells and a subset of the table shares the storage.
#pragma once

#include <span>

#include "table/feature_table.h"
#include "table/term_dictionary.h"

namespace pgc {

// One nonzero. The terms of a value are distinct, and equal values list them in the same order.
struct TermValue {
  std::string_view term;
  double value;
};

// The distinct values of a column, in compressed sparse row (CSR) format.
class SparseRows {
 public:
  // Returns the code of the value, a 52-bit hash of `entries`.
  double add_value(std::span<const TermValue> entries);

  // The index of the value with `code`, which add_value() has returned.
  uint32_t find_value(double code) const { return codes_.find(code); }
  std::span<const uint32_t> get_term_ids(uint32_t index) const {
    return {term_ids_.data() + offsets_[index], term_ids_.data() + offsets_[index + 1]};
  }
  std::span<const double> get_numbers(uint32_t index) const {
    return {numbers_.data() + offsets_[index], numbers_.data() + offsets_[index + 1]};
  }
  // Its IDs depend on the row order.
  const TermDictionary& get_terms() const { return terms_; }

 private:
  TermDictionary terms_;
  ValueIdMap codes_;
  Buffer<size_t> offsets_ = Buffer<size_t>(1, 0);
  Buffer<uint32_t> term_ids_;
  Buffer<double> numbers_;
  // Scratch space of add_value().
  Buffer<uint64_t> term_hashes_;
};

// The first column that has SparseRows, or null. A table that was read for a model has none.
const Column* find_sparse_column(const FeatureTable& table);

// For a function that requires dense features.
[[noreturn]] void throw_unsupported_sparse_column(const Column& column);

}  // namespace pgc
