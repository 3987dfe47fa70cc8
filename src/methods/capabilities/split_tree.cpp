#include "methods/capabilities/split_tree.h"

#include <charconv>
#include <cmath>
#include <numeric>

#include "runtime/error.h"
#include "runtime/grouped_indices.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// The values that the points of a node have.
struct NodeExtent {
  // By numeric dimension.
  Buffer<ValueRange> ranges;
  // Distinct, ascending keys of a dimension and a level.
  Buffer<uint64_t> levels;

  void add_extent(const NodeExtent& other) {
    for (size_t j = 0; j < ranges.size(); ++j)
      ranges[j] = {std::min(ranges[j].min, other.ranges[j].min),
                   std::max(ranges[j].max, other.ranges[j].max)};
    levels.append(other.levels);
    remove_duplicate_levels();
  }
  void remove_duplicate_levels() {
    sort_keys(levels);
    levels.resize(std::unique(levels.begin(), levels.end()) - levels.begin());
  }
  std::span<const uint64_t> get_levels(uint32_t dim) const {
    return std::ranges::equal_range(levels, dim, {}, get_sort_value);
  }
};

NodeExtent compute_extent(const Matrix& coords, std::span<const uint32_t> members, size_t numeric_dims) {
  NodeExtent extent{Buffer<ValueRange>(numeric_dims, {INFINITY, -INFINITY}), {}};
  size_t max_level_count = 4096;
  for_each_index({0, members.size()}, 32 + 4 * coords.column_count(), [&](size_t m) {
    const double* point = coords[members[m]];
    for (size_t j = 0; j < numeric_dims; ++j)
      extent.ranges[j] = {std::min(extent.ranges[j].min, point[j]), std::max(extent.ranges[j].max, point[j])};
    for (size_t j = numeric_dims; j < coords.column_count(); ++j)
      extent.levels.push_back(pack_sort_key(j, static_cast<size_t>(std::max(0.0, point[j]))));
    if (extent.levels.size() < max_level_count) return;
    extent.remove_duplicate_levels();
    max_level_count = std::max(max_level_count, 2 * extent.levels.size());
  });
  extent.remove_duplicate_levels();
  return extent;
}

// The middle of `gap`, without the rounding errors of the scaling, and in whole days or seconds.
void set_threshold(const Feature& feature, ValueRange gap, Split& split) {
  const double middle = std::min(std::midpoint(gap.min, gap.max), std::nextafter(gap.max, gap.min));
  const double value = feature.decode(middle);
  const double error = 1e-9 * std::abs(feature.decode(gap.max) - feature.decode(gap.min));
  double rounded = value;
  for (int digit_count = 17; digit_count-- > 0;) {
    std::array<char, 32> text;
    double candidate = value;
    std::from_chars(
        text.data(),
        std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific, digit_count).ptr,
        candidate);
    if (std::abs(candidate - value) <= std::max(error, 4e-16 * std::abs(value))) rounded = candidate;
  }
  if (std::abs(value) <= error) rounded = 0;
  split.coordinate = middle;
  split.value = value;
  for (const double candidate : {rounded, feature.unit == Unit::number ? rounded : std::floor(rounded)}) {
    if (const double coordinate = feature.encode(candidate); coordinate >= gap.min && coordinate < gap.max) {
      split.coordinate = coordinate;
      split.value = candidate;
    }
  }
}

// Among the numeric features that separate the nodes, prefers the widest gap.
Split find_split(const Encoding& encoding, std::span<const NodeExtent> extents, uint32_t a, uint32_t b) {
  Split split;
  ValueRange widest{0, 0};
  for (const auto& [left, right] : {std::pair(a, b), std::pair(b, a)}) {
    for (uint32_t j = 0; j < encoding.active_numeric_count(); ++j) {
      const ValueRange gap{extents[left].ranges[j].max, extents[right].ranges[j].min};
      if (!(gap.get_length() > widest.get_length())) continue;
      widest = gap;
      split = {.dim = j, .left = left, .right = right};
    }
  }
  if (widest.get_length() > 0) {
    set_threshold(encoding.get_active_feature(split.dim), widest, split);
    return split;
  }
  for (auto j = static_cast<uint32_t>(encoding.get_space().numeric_dims); j < encoding.dims(); ++j) {
    if (extents[a].get_levels(j).size() > extents[b].get_levels(j).size()) std::swap(a, b);
    const std::span<const uint64_t> levels = extents[a].get_levels(j);
    const auto is_shared = [&](uint64_t key) { return std::ranges::binary_search(extents[b].levels, key); };
    if (levels.empty() || std::ranges::any_of(levels, is_shared)) continue;
    split = {.dim = j, .left = a, .right = b};
    for (const uint64_t key : levels) split.levels.push_back(get_sort_index(key));
    return split;
  }
  throw Error(ErrorCode::invalid_parameter, "hierarchy of a monothetic model must split on single features");
}

}  // namespace

void validate_split_features(const Encoding& encoding) {
  if (encoding.get_space().metric != Metric::euclidean)
    throw Error(ErrorCode::invalid_parameter, "metric of a monothetic model must be 'euclidean'");
  for (const uint32_t index : encoding.get_active_features()) {
    const Feature& feature = encoding.get_features()[index];
    if (!feature.is_cyclic()) continue;
    throw Error(ErrorCode::invalid_parameter,
                concat("cannot use strategy 'monothetic' with cyclic feature ", format_quoted(feature.name)),
                R"(Declare it "numeric" in "feature_types".)");
  }
}

SplitTree::SplitTree(const MergeTree& tree, size_t merge_count, const Matrix& coords,
                     std::span<const int32_t> labels, const Encoding& encoding) {
  validate_split_features(encoding);
  const size_t leaf_count = tree.point_count() - merge_count;
  memory_ = MemoryReservation(leaf_count * sizeof(Split));
  const MemoryReservation extent_memory(2 * leaf_count * sizeof(NodeExtent));
  const GroupedIndices members(labels, leaf_count);
  std::vector<NodeExtent> extents(leaf_count);
  run_parallel_tasks(leaf_count, [&](size_t c) {
    extents[c] = compute_extent(coords, members.get_members(c), encoding.get_space().numeric_dims);
  });
  // For each node of `tree`, the node that contains it here.
  Buffer<uint32_t> nodes(tree.node_count());
  for_each_index({0, tree.point_count() + merge_count}, 8, [&](uint32_t node) {
    nodes[node] = tree.is_point(node) ? labels[node] : nodes[tree.get_merge(node).left];
  });
  parents_.assign(2 * leaf_count - 1, kNoNode);
  Buffer<uint32_t> depths(parents_.size(), 0);
  extents.reserve(parents_.size());
  splits_.reserve(leaf_count - 1);
  for (auto node = static_cast<uint32_t>(tree.point_count() + merge_count); node < tree.node_count();
       ++node) {
    check_for_interrupts();
    const Split& split = splits_.emplace_back(
        find_split(encoding, extents, nodes[tree.get_merge(node).left], nodes[tree.get_merge(node).right]));
    parents_[split.left] = parents_[split.right] = nodes[node] = extents.size();
    depth_ = depths[nodes[node]] = 1 + std::max(depths[split.left], depths[split.right]);
    extents.emplace_back(std::move(extents[split.left])).add_extent(std::exchange(extents[split.right], {}));
  }
}

}  // namespace pgc
