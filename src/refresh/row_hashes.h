// The hash of each row of a table, for the fingerprint of a run and for samples that do not depend on row
// order.
#pragma once

#include <span>

#include "model/method_spec.h"
#include "table/feature_table.h"

namespace pgc {

// Outlives the table.
class RowHashes {
 public:
  RowHashes(const FeatureTable& table, const MethodSpec& method_spec);

  // Independent of the row order. Keys are excluded, because equal rows have the same cluster.
  uint64_t compute_fingerprint(std::span<const int32_t> clusters) const {
    return header_hash_ + sum_labeled_hashes(clusters);
  }
  uint64_t get_header_hash() const { return header_hash_; }
  uint64_t sum_labeled_hashes(std::span<const int32_t> clusters) const;

  // Systematic sampling of about `fraction` of the rows, in hash order. A duplicated row is drawn in
  // proportion to its multiplicity, so a table with few distinct rows is sampled without bias.
  Buffer<uint32_t> sample_rows(double fraction, uint64_t seed) const;

 private:
  Buffer<uint64_t> hashes_;
  uint64_t header_hash_ = 0;
};

// Computes GroupState::fingerprint incrementally over batches of rows.
class FingerprintBuilder {
 public:
  void add_batch(const RowHashes& hashes, std::span<const int32_t> clusters) {
    header_hash_ = hashes.get_header_hash();
    row_hash_sum_ += hashes.sum_labeled_hashes(clusters);
  }
  uint64_t get_value() const { return header_hash_ + row_hash_sum_; }

 private:
  uint64_t header_hash_ = 0;
  uint64_t row_hash_sum_ = 0;
};

}  // namespace pgc
