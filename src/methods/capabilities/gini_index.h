// The Gini index of a changing multiset of weights, in logarithmic time per change.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/buffer.h"

namespace pgc {

// A treap (Seidel and Aragon, 1996) of the distinct weights.
class GiniIndex {
 public:
  void add_weight(double weight) { root_ = update_subtree(root_, weight, 1); }
  // `weight` must have been added.
  void remove_weight(double weight) { root_ = update_subtree(root_, weight, -1); }
  // The sum of the differences of all pairs, divided by (count - 1) * total. Requires two weights.
  double get_value() const {
    const Summary& all = nodes_[root_].subtree;
    return all.difference_sum / ((all.count - 1) * all.total);
  }

 private:
  struct Summary {
    double count = 0;
    double total = 0;
    double difference_sum = 0;
  };
  struct Node {
    double weight = 0;
    double count = 0;
    Summary subtree = {};
    std::array<uint32_t, 2> children = {};
  };

  // These return the new root of the subtree.
  uint32_t update_subtree(uint32_t node, double weight, double count_change);
  uint32_t join_subtrees(uint32_t left, uint32_t right);
  uint32_t summarize_subtree(uint32_t node);

  // Node 0 is the empty tree.
  Buffer<Node> nodes_ = Buffer<Node>(1, {});
  Buffer<uint32_t> free_nodes_;
  uint32_t root_ = 0;
};

}  // namespace pgc
