#include "methods/capabilities/merge_tree.h"

#include <cmath>

#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {

size_t MergeTree::count_merges_up_to(double height) const {
  size_t merge_count = 0;
  for (InterruptPoller poller; merge_count < merges.size() && merges[merge_count].height <= height;
       ++merge_count)
    poller.add_cost(2);
  return merge_count;
}

double MergeTree::compute_cut_height(size_t merge_count) const {
  double height = 0;
  for_each_index({0, merge_count}, 2, [&](size_t s) { height = std::max(height, merges[s].height); });
  const bool is_valid_cut = merge_count == merges.size() || merges[merge_count].height > height;
  return is_valid_cut && std::isfinite(height) ? height : std::nan("");
}

Buffer<int32_t> MergeTree::cut_at_merge_count(size_t merge_count) const {
  Buffer<int32_t> labels(point_count() + merge_count, -1);
  int32_t cluster_count = 0;
  for_each_index({0, labels.size()}, 32, [&](size_t reverse_index) {
    const size_t node = labels.size() - 1 - reverse_index;
    if (labels[node] < 0) labels[node] = cluster_count++;
    if (!is_point(node)) labels[get_merge(node).left] = labels[get_merge(node).right] = labels[node];
  });
  labels.resize(point_count());
  return labels;
}

Buffer<uint32_t> MergeTree::compute_node_sizes() const {
  Buffer<uint32_t> node_sizes(node_count(), 1);
  for_each_index({point_count(), node_count()}, 32, [&](size_t node) {
    node_sizes[node] = node_sizes[get_merge(node).left] + node_sizes[get_merge(node).right];
  });
  return node_sizes;
}

Buffer<uint32_t> MergeTree::get_leaf_offsets() const {
  const Buffer<uint32_t> node_sizes = compute_node_sizes();
  Buffer<uint32_t> offsets(node_count());
  offsets[get_root()] = 0;
  for_each_index({0, merges.size()}, 64, [&](size_t reverse_index) {
    const uint32_t node = get_root() - reverse_index;
    offsets[get_merge(node).left] = offsets[node];
    offsets[get_merge(node).right] = offsets[node] + node_sizes[get_merge(node).left];
  });
  return offsets;
}

void MergeTree::sort_by_height() {
  Buffer<double> heights(merges.size());
  for_each_index({0, merges.size()}, 32, [&](size_t s) {
    heights[s] = merges[s].height;
    for (const uint32_t child : {merges[s].left, merges[s].right}) {
      if (!is_point(child)) heights[s] = std::max(heights[s], heights[child - point_count()]);
    }
  });
  const Buffer<uint32_t> order = argsort(heights.data(), heights.size());
  Buffer<uint32_t> new_nodes(order.size());
  parallel_for(order.size(), 16, [&](size_t s) { new_nodes[order[s]] = point_count() + s; });
  const auto get_new_node = [&](uint32_t node) {
    return is_point(node) ? node : new_nodes[node - point_count()];
  };
  Buffer<Merge> sorted(order.size());
  parallel_for(order.size(), 64, [&](size_t s) {
    sorted[s] = {get_new_node(merges[order[s]].left), get_new_node(merges[order[s]].right),
                 heights[order[s]]};
  });
  merges = std::move(sorted);
}

}  // namespace pgc
