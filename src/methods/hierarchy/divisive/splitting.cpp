#include "methods/hierarchy/divisive/splitting.h"

#include <tuple>

#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::hierarchy {
namespace {

// A node of the tree, as a range of the point order.
struct SplitNode {
  uint32_t begin = 0;
  uint32_t size = 0;
  // Set when the node is split.
  uint32_t left_size = 0;
  double height = 0;
};

// A node is ordered after its parent, so a tree that stops early is the top of the complete tree.
bool is_split_later(const SplitNode& a, const SplitNode& b) {
  return std::tie(a.height, a.size, b.begin) < std::tie(b.height, b.size, a.begin);
}

class DivisiveTreeBuilder {
 public:
  DivisiveTreeBuilder(size_t point_count, Splitter& splitter) : splitter_(splitter), order_(point_count) {
    parallel_for(point_count, 1, [&](size_t i) { order_[i] = i; });
    enqueue_node(make_node(0, point_count, std::numeric_limits<double>::infinity()));
  }

  void split_to_cluster_count(size_t cluster_count) {
    for (size_t current_count = 1; current_count < cluster_count && !pending_nodes_.empty();
         ++current_count) {
      check_for_interrupts();
      std::pop_heap(pending_nodes_.begin(), pending_nodes_.end(), is_split_later);
      split_nodes_.push_back(pending_nodes_.back());
      pending_nodes_.resize(pending_nodes_.size() - 1);
      for (const SplitNode& child : split_node(split_nodes_.back())) enqueue_node(child);
      phase_.set_progress(static_cast<double>(current_count) / static_cast<double>(cluster_count));
    }
  }

  void split_to_height(double height) {
    Buffer<SplitNode> level = std::exchange(pending_nodes_, {});
    if (!level.empty() && level[0].height <= height) std::swap(level, pending_nodes_);
    while (!level.empty()) {
      // A large node is split on all threads. Small nodes are split concurrently, on one thread each.
      const auto is_large = [&](size_t p) { return level.size() == 1 || level[p].size > order_.size() / 4; };
      Buffer<std::array<SplitNode, 2>> children(level.size());
      for_each_index({0, level.size()}, 2, [&](size_t p) {
        if (is_large(p)) children[p] = split_node(level[p]);
      });
      parallel_for(level.size(), kCostPerInterruptCheck / 8, [&](size_t p) {
        if (!is_large(p)) children[p] = split_node(level[p]);
      });
      split_nodes_.append(level);
      level.clear();
      for_each_index({0, children.size()}, 128, [&](size_t p) {
        for (const SplitNode& child : children[p])
          child.height > std::max(0.0, height) ? level.push_back(child) : enqueue_node(child);
      });
      phase_.set_progress(static_cast<double>(split_nodes_.size()) / static_cast<double>(order_.size()));
      check_for_interrupts();
    }
  }

  // Converts the splits to merges in reverse order. `order_` is reused to store the tree node that begins at
  // each index.
  MergeTree build_tree() && {
    MergeTree tree;
    tree.merges.reserve(order_.size() - 1);
    InterruptPoller poller;
    const auto merge = [&](size_t left, size_t right, double height) {
      tree.merges.push_back({order_[left], order_[right], height});
      order_[left] = order_.size() + tree.merges.size() - 1;
      poller.add_cost(64);
    };
    for (const Buffer<SplitNode>* nodes : {&zero_height_nodes_, &pending_nodes_}) {
      for (const SplitNode& node : *nodes) {
        for (size_t i = 1; i < node.size; ++i) merge(node.begin, node.begin + i, node.height);
      }
    }
    tree.placeholder_merge_count = pending_nodes_.empty() ? 0 : tree.merges.size();
    sort_by(split_nodes_, 16, is_split_later);
    for (const SplitNode& node : split_nodes_) merge(node.begin, node.begin + node.left_size, node.height);
    return tree;
  }

 private:
  SplitNode make_node(uint32_t begin, uint32_t size, double max_height) {
    return {begin, size, 0,
            size < 2 ? 0 : std::min(max_height, splitter_.compute_height({&order_[begin], size}))};
  }

  std::array<SplitNode, 2> split_node(SplitNode& node) {
    node.left_size = splitter_.split({&order_[node.begin], node.size});
    return {make_node(node.begin, node.left_size, node.height),
            make_node(node.begin + node.left_size, node.size - node.left_size, node.height)};
  }

  void enqueue_node(const SplitNode& node) {
    if (node.height > 0) {
      pending_nodes_.push_back(node);
      std::push_heap(pending_nodes_.begin(), pending_nodes_.end(), is_split_later);
    } else if (node.size > 1) {
      zero_height_nodes_.push_back(node);
    }
  }

  ProgressPhase phase_{"splitting clusters"};
  Splitter& splitter_;
  Buffer<uint32_t> order_;
  Buffer<SplitNode> split_nodes_;
  // A heap of the nodes that can still be split.
  Buffer<SplitNode> pending_nodes_;
  // Nodes whose points coincide.
  Buffer<SplitNode> zero_height_nodes_;
};

}  // namespace

MergeTree build_divisive_tree(size_t point_count, Splitter& splitter, SplitLimit limit) {
  DivisiveTreeBuilder builder(point_count, splitter);
  limit.cluster_count < point_count ? builder.split_to_cluster_count(limit.cluster_count)
                                    : builder.split_to_height(limit.height);
  return std::move(builder).build_tree();
}

size_t stable_partition(std::span<uint32_t> members, const std::function<bool(size_t index)>& is_selected) {
  Buffer<uint32_t> unselected;
  size_t selected_count = 0;
  for_each_index({0, members.size()}, 16, [&](size_t i) {
    if (is_selected(i)) {
      members[selected_count++] = members[i];
    } else {
      unselected.push_back(members[i]);
    }
  });
  for_each_index({0, unselected.size()}, 1, [&](size_t i) { members[selected_count + i] = unselected[i]; });
  return selected_count;
}

}  // namespace pgc::hierarchy
