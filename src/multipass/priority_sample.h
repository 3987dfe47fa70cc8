// A priority sample (Duffield, Lund and Thorup, JACM 54, 2007) of `capacity` distinct rows. A row's key is
// its hash, mapped to [0, 1), divided by its importance. The rows with the smallest keys are kept, each with
// its count.
#pragma once

#include <limits>

#include "multipass/aggregate_state.h"

namespace pgc {

class PrioritySample {
 public:
  // The bit count of a hash, such that a double represents it exactly.
  static constexpr int kHashBits = 52;
  // The number of values stored after the features of a row.
  static constexpr size_t kExtraValueCount = 4;

  struct Entry {
    const double* values;
    double weight;
    // Exact if the row was added at each of its occurrences.
    double count;
    double importance;
    uint64_t hash;
  };

  // With `is_float32`, every value must be a float, and the sample cannot be written.
  explicit PrioritySample(size_t feature_count = 0, bool is_float32 = false)
      : rows_(0, (is_float32 ? 0 : feature_count) + kExtraValueCount),
        float32_rows_(0, is_float32 ? feature_count : 0),
        decoded_row_(float32_rows_.column_count()) {}
  PrioritySample(ByteReader& reader, size_t feature_count);
  void write(ByteWriter& writer) const;

  size_t size() const { return rows_.row_count(); }
  // Its `values` are valid until the next call.
  Entry get_entry(size_t row_index) const;
  bool has_all_rows() const { return threshold_ == std::numeric_limits<double>::infinity(); }
  bool is_drawn(const Entry& entry) const { return compute_key(entry) < threshold_; }
  double compute_probability(const Entry& entry) const {
    return std::min(1.0, entry.importance * threshold_);
  }

  // Adds a row, drawn or not, or increases the count of an equal row.
  void add(const Entry& entry);
  void merge(const PrioritySample& other);
  // Leaves at most `capacity` drawn rows, and the others for which `is_required` holds.
  void shrink(size_t capacity, const std::function<bool(const Entry&)>& is_required);
  // Allocates the floats of an empty sample at once, because a growing buffer can take twice the memory.
  void reserve_float32_rows(size_t row_count);
  // Keeps the first `row_count` rows, and frees the memory of the others.
  void truncate(size_t row_count);

 private:
  enum ExtraValue : size_t { kWeight, kCount, kImportance, kHash };

  static double compute_key(const Entry& entry) {
    constexpr double kHashUnit = 1.0 / (uint64_t{1} << kHashBits);
    return std::min(static_cast<double>(entry.hash) * kHashUnit / entry.importance,
                    std::numeric_limits<double>::max());
  }
  bool is_float32() const { return float32_rows_.column_count() > 0; }
  size_t get_extra_offset() const { return rows_.column_count() - kExtraValueCount; }
  size_t get_feature_count() const { return get_extra_offset() + float32_rows_.column_count(); }
  // Without `values`.
  Entry get_extra_values(size_t row_index) const;
  // The index of the indexed row that equals `entry`. If there is none, indexes `entry` as the next row.
  size_t find_or_index_row(const Entry& entry);

  // The features, unless is_float32(), and then the extra values.
  Matrix rows_;
  // Has no columns unless is_float32().
  Float32Matrix float32_rows_;
  mutable Buffer<double> decoded_row_;
  // The rows by hash. add() builds it on demand.
  ValueIdMap row_index_;
  // Every row whose key is below this is in the sample.
  double threshold_ = std::numeric_limits<double>::infinity();
};

}  // namespace pgc
