// Agreement of two labelings of the same rows: the adjusted Rand index (Hubert and Arabie, 1985) and
// normalized mutual information. Both are invariant under permutation of the labels.
#pragma once

#include <cstdint>

#include "quality/cluster_members.h"
#include "runtime/dense_id_map.h"
#include "runtime/random.h"

namespace pgc {

struct Agreement {
  double adjusted_rand = kNaN;
  // Normalized by the arithmetic mean of the two entropies.
  double normalized_mutual_information = kNaN;
  size_t cluster_count_a = 0;
  size_t cluster_count_b = 0;
};

// Counts the rows for each pair of labels.
class ContingencyTable {
 public:
  void add_pair(uint64_t a, uint64_t b);
  Agreement compute_agreement() const;

 private:
  struct LabelPair {
    uint64_t a;
    uint64_t b;
    bool operator==(const LabelPair&) const = default;
  };
  struct LabelPairHash {
    uint64_t operator()(LabelPair pair) const { return hash_term(pair.a, 0) + hash_term(pair.b, 1); }
  };

  DenseIdMap<LabelPair, LabelPairHash> pair_ids_;
  // Indexed by pair ID.
  Buffer<double> row_counts_;
};

}  // namespace pgc
