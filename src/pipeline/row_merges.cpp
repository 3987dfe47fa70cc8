#include "pipeline/row_merges.h"

#include "preprocessing/deduplication.h"
#include "runtime/sort.h"

namespace pgc {

Buffer<RowMerge> expand_merges_to_rows(
    const MergeTree& tree, std::span<const uint32_t> row_to_point, std::span<const double> weights,
    const std::function<std::strong_ordering(size_t, size_t)>& compare_keys) {
  using Child = RowMerge::Child;
  Buffer<uint64_t> rows;
  for_each_index({0, row_to_point.size()}, 4, [&](size_t row) {
    if (row_to_point[row] != kNoPoint) rows.push_back(pack_sort_key(row_to_point[row], row));
  });
  sort_keys(rows);

  const auto is_row_less = [&](size_t a, size_t b) {
    const std::strong_ordering order = compare_keys(a, b);
    return order != 0 ? order < 0 : weights[a] < weights[b];
  };
  Buffer<RowMerge> merges;
  merges.reserve(rows.size() - 1);
  InterruptPoller poller;
  const auto append_merge = [&](Child a, Child b, double height) {
    const auto get_weight = [&](Child child) {
      return child.is_row ? weights[child.index] : merges[child.index].weight;
    };
    if (a.is_row != b.is_row ? b.is_row : a.is_row ? is_row_less(b.index, a.index) : b.index < a.index)
      std::swap(a, b);
    merges.push_back({{a, b}, height, get_weight(a) + get_weight(b)});
    poller.add_cost(256);
    return Child{static_cast<uint32_t>(merges.size() - 1), false};
  };

  Buffer<Child> node_to_child;
  node_to_child.reserve(tree.node_count());
  for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    for (; end < rows.size() && get_sort_value(rows[end]) == get_sort_value(rows[begin]); ++end)
      poller.add_cost(16);
    sort_by(std::span(&rows[begin], end - begin), 64,
            [&](uint64_t a, uint64_t b) { return is_row_less(get_sort_index(a), get_sort_index(b)); });
    Child duplicates{get_sort_index(rows[begin]), true};
    for (size_t i = begin + 1; i < end; ++i)
      duplicates = append_merge(duplicates, {get_sort_index(rows[i]), true}, 0);
    node_to_child.push_back(duplicates);
  }
  for (const Merge& point_merge : tree.merges)
    node_to_child.push_back(
        append_merge(node_to_child[point_merge.left], node_to_child[point_merge.right], point_merge.height));
  return merges;
}

}  // namespace pgc
