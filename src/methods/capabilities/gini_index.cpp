#include "methods/capabilities/gini_index.h"

#include <bit>

#include "runtime/random.h"

namespace pgc {
namespace {

uint64_t get_treap_priority(double weight) { return mix64(std::bit_cast<uint64_t>(weight)); }

}  // namespace

uint32_t GiniIndex::update_subtree(uint32_t node, double weight, double count_change) {
  if (node == 0) {
    if (free_nodes_.empty()) {
      free_nodes_.push_back(nodes_.size());
      nodes_.push_back({});
    }
    node = free_nodes_.back();
    free_nodes_.resize(free_nodes_.size() - 1);
    nodes_[node] = {.weight = weight};
  }
  if (weight == nodes_[node].weight) {
    nodes_[node].count += count_change;
    if (nodes_[node].count > 0) return summarize_subtree(node);
    free_nodes_.push_back(node);
    return join_subtrees(nodes_[node].children[0], nodes_[node].children[1]);
  }
  const size_t side = weight > nodes_[node].weight ? 1 : 0;
  const uint32_t child = update_subtree(nodes_[node].children[side], weight, count_change);
  nodes_[node].children[side] = child;
  if (child == 0 || get_treap_priority(nodes_[child].weight) < get_treap_priority(nodes_[node].weight))
    return summarize_subtree(node);
  nodes_[node].children[side] = nodes_[child].children[1 - side];
  nodes_[child].children[1 - side] = summarize_subtree(node);
  return summarize_subtree(child);
}

uint32_t GiniIndex::join_subtrees(uint32_t left, uint32_t right) {
  if (left == 0 || right == 0) return left + right;
  if (get_treap_priority(nodes_[left].weight) > get_treap_priority(nodes_[right].weight)) {
    nodes_[left].children[1] = join_subtrees(nodes_[left].children[1], right);
    return summarize_subtree(left);
  }
  nodes_[right].children[0] = join_subtrees(left, nodes_[right].children[0]);
  return summarize_subtree(right);
}

uint32_t GiniIndex::summarize_subtree(uint32_t node) {
  const auto concatenate = [](const Summary& low, const Summary& high) {
    return Summary{
        low.count + high.count, low.total + high.total,
        low.difference_sum + high.difference_sum + (low.count * high.total - high.count * low.total)};
  };
  Node& root = nodes_[node];
  root.subtree =
      concatenate(concatenate(nodes_[root.children[0]].subtree, {root.count, root.count * root.weight, 0}),
                  nodes_[root.children[1]].subtree);
  return node;
}

}  // namespace pgc
