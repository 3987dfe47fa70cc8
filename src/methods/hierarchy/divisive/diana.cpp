// DIANA (Macnaughton-Smith et al., 1964; Kaufman and Rousseeuw, 1990), with the parameters `limit` and
// `max_distance_count` of run_diana().
//
// No distance matrix is stored. Each point stores the sum of its distances within its node, and the children
// inherit these sums, so splitting off m points costs m rows of distances. No split depends on a diameter, so
// diameters are computed last, bottom-up.
#include <atomic>
#include <cmath>

#include "methods/hierarchy/column_blocks.h"
#include "methods/hierarchy/distance_row_kernels.h"
#include "methods/hierarchy/divisive/splitting.h"
#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::hierarchy {
namespace {

// The cost of the splits on the path from the root to a node.
struct SplitCost {
  size_t split_count = 0;
  // The distance evaluations of those splits.
  double distance_count = 0;
};

// The state of a point within the smallest node that contains it so far.
struct PointSums {
  double distance_sum = 0;
  // `distance_sum` when it was last computed directly, before any subtraction.
  double initial_distance_sum = std::numeric_limits<double>::infinity();
  // If the point is the first member of a node of this size, the split of that node is already computed.
  uint32_t node_size = 0;
  uint32_t splinter_size = 0;
  SplitCost split_cost = {};
};

// A contiguous copy of the points of one node, from which successive splinter groups are extracted.
class SplinterWorkspace {
 public:
  SplinterWorkspace(InputView points, std::span<const uint32_t> members, Buffer<PointSums>& point_sums)
      : points_(points),
        members_(members),
        point_sums_(point_sums),
        blocks_(points),
        remaining_count_(members.size()),
        split_cost_(point_sums[members[0]].split_cost),
        rows_(kRowCount, MetricSpace::get_padded_count(members.size())) {
    blocks_.assign(members);
    for_each_index({0, rows_.column_count()}, 32, [&](size_t i) {
      const bool is_member = i < members.size();
      for (size_t row = 0; row < kRowCount; ++row) rows_[row][i] = 0;
      rows_[ones][i] = 1;
      rows_[removed][i] = is_member ? 0 : 1;
      if (!is_member) return;
      rows_[weights][i] = points.weights[members[i]];
      rows_[distance_sums][i] = point_sums[members[i]].distance_sum;
      rows_[initial_distance_sums][i] = point_sums[members[i]].initial_distance_sum;
    });
  }

  size_t remaining_count() const { return remaining_count_; }

  // Appends the points of the next splinter group to `order`.
  void extract_splinter(Buffer<uint32_t>& order) {
    // A sum that subtraction has reduced below 1e-3 of its initial value has lost precision.
    if (find_min(distance_sums, 1, initial_distance_sums, -1e-3).dissimilarity < 0) compute_distance_sums();
    const size_t node_size = remaining_count_;
    Buffer<uint32_t> member_indices = find_splinter();

    split_cost_ = {split_cost_.split_count + 1,
                   split_cost_.distance_count + static_cast<double>(member_indices.size() * node_size)};
    sort_by(member_indices, 8, std::less());
    for_each_index({0, member_indices.size()}, 16,
                   [&](size_t i) { emit_point(member_indices[i], splinter_sums, order); });
    PointSums& first = point_sums_[members_[member_indices[0]]];
    first.node_size = node_size;
    first.splinter_size = member_indices.size();
    combine_linear(rows_[distance_sums], 1, rows_[splinter_sums], -1, 0, rows_[distance_sums], size());
  }

  void extract_remainder(Buffer<uint32_t>& order) {
    for_each_index({0, size()}, 16, [&](size_t i) {
      if (rows_[removed][i] == 0) emit_point(i, distance_sums, order);
    });
  }

 private:
  // A removed point has 1 in the row `removed` and 0 in the row `weights`.
  enum WorkspaceRow : uint8_t {
    weights,
    removed,
    ones,
    distance_sums,
    initial_distance_sums,
    splinter_sums,
    scratch
  };
  static constexpr size_t kRowCount = scratch + 1;

  size_t size() const { return members_.size(); }

  // The minimum over the remaining points.
  NearestCluster find_min(WorkspaceRow row) const {
    return find_argmin(rows_[row], rows_[removed], 1, nullptr, 0, size());
  }
  NearestCluster find_min(WorkspaceRow a, double a_coefficient, WorkspaceRow b, double b_coefficient) {
    combine_linear(rows_[a], a_coefficient, rows_[b], b_coefficient, 0, rows_[scratch], size());
    return find_min(scratch);
  }

  void emit_point(size_t member_index, WorkspaceRow sum_row, Buffer<uint32_t>& order) {
    point_sums_[members_[member_index]] = {.distance_sum = rows_[sum_row][member_index],
                                           .initial_distance_sum = rows_[initial_distance_sums][member_index],
                                           .split_cost = split_cost_};
    order.push_back(members_[member_index]);
  }

  // Iterates over pairs of blocks, so that both stay in the cache and each distance is added to both of its
  // points.
  void compute_distance_sums() {
    const auto get_index = [&](size_t i) { return members_[i]; };
    const auto add_pairs = [&](IndexRange range, IndexRange other_range, double* sums) {
      double* other_sums = sums + other_range.begin;
      blocks_.for_each_row(range, get_index, other_range, [&](size_t i, double* row) {
        points_.space.to_distances(row, other_range.size());
        sums[i] += compute_dot_product(row, rows_[weights] + other_range.begin, other_range.size());
        if (range.begin != other_range.begin)
          combine_linear(other_sums, 1, row, rows_[weights][i], 0, other_sums, other_range.size());
      });
    };
    const size_t cost = ColumnBlocks::kBlockSize * blocks_.get_block_cost();
    const Buffer<double> sums = parallel_sums(
        blocks_.block_count(), cost * blocks_.block_count(), rows_.column_count(),
        [&](IndexRange block_range, double* partial) {
          for (size_t p = block_range.begin; p < block_range.end; ++p)
            for_each_index({p, blocks_.block_count()}, cost,
                           [&](size_t other) { add_pairs(blocks_[p], blocks_[other], partial); });
        });
    rows_.set_row(distance_sums, sums.data());
    rows_.set_row(initial_distance_sums, sums.data());
  }

  // The point with the maximum mean distance to the remainder starts the splinter group. Then the point whose
  // mean distance to the remainder most exceeds that to the splinter group moves, until no difference is
  // positive.
  Buffer<uint32_t> find_splinter() {
    // A row is excluded from its own mean. If there are weights below 1, the minimum weight counts as one
    // row.
    const double unit_weight = std::min(1.0, find_min(weights).dissimilarity);
    double remainder_weight = compute_dot_product(rows_[weights], rows_[ones], size());
    double splinter_weight = 0;
    std::ranges::fill(rows_.get_row(splinter_sums), 0.0);
    Buffer<uint32_t> member_indices;
    size_t next_index = find_min(distance_sums, -1, distance_sums, 0).index;
    // Only the rows of a corrupt model can overflow the distance sums.
    if (next_index == kNoNode)
      throw Error(ErrorCode::out_of_range, "sum of distances between rows is out of range");
    while (true) {
      check_for_interrupts();
      member_indices.push_back(next_index);
      rows_[removed][next_index] = 1;
      const double weight = std::exchange(rows_[weights][next_index], 0.0);
      blocks_.compute_distances(members_[next_index], rows_[scratch]);
      combine_linear(rows_[splinter_sums], 1, rows_[scratch], weight, 0, rows_[splinter_sums], size());
      splinter_weight += weight;
      remainder_weight -= weight;
      if (--remaining_count_ == 1 || !(remainder_weight > unit_weight)) return member_indices;
      const NearestCluster best =
          find_min(splinter_sums, 1 + (remainder_weight - unit_weight) / splinter_weight, distance_sums, -1);
      if (!(best.dissimilarity < 0)) return member_indices;
      next_index = best.index;
    }
  }

  InputView points_;
  std::span<const uint32_t> members_;
  Buffer<PointSums>& point_sums_;
  ColumnBlocks blocks_;
  size_t remaining_count_;
  SplitCost split_cost_;
  Matrix rows_;
};

class DianaSplitter final : public Splitter {
 public:
  DianaSplitter(InputView points, size_t cluster_count, double max_distance_count)
      : points_(points),
        cluster_count_(cluster_count),
        max_distance_count_(max_distance_count),
        point_sums_(points.size(), {}) {}

  bool has_skipped() const { return has_skipped_; }

  // A placeholder: set_diameters() computes the heights.
  double compute_height(std::span<const uint32_t> /*members*/) override { return 1; }

  size_t split(std::span<uint32_t> members) override {
    const PointSums& first = point_sums_[members[0]];
    if (first.node_size == members.size()) return first.splinter_size;
    // No cut into `cluster_count_` clusters splits a node at this depth, so its children are only needed to
    // compute its diameter.
    if (first.split_cost.split_count + 1 >= cluster_count_ &&
        first.split_cost.distance_count > max_distance_count_) {
      has_skipped_ = true;
      return members.size() / 2;
    }
    find_splits(members);
    return point_sums_[members[0]].splinter_size;
  }

 private:
  // In high dimensions or on heavy-tailed data, splinter groups are single points. Rebuilding the workspace
  // for each would cost more than the split, so successive splits reuse it while more than 15/16 of the
  // members remain.
  void find_splits(std::span<uint32_t> members) {
    SplinterWorkspace workspace(points_, members, point_sums_);
    Buffer<uint32_t> order;
    order.reserve(members.size());
    do {
      workspace.extract_splinter(order);
    } while (16 * workspace.remaining_count() > 15 * members.size());
    workspace.extract_remainder(order);
    for_each_index({0, order.size()}, 1, [&](size_t i) { members[i] = order[i]; });
  }

  InputView points_;
  size_t cluster_count_;
  double max_distance_count_;
  Buffer<PointSums> point_sums_;
  std::atomic<bool> has_skipped_ = false;
};

// The maximum reduced distance between a point in range `a` of `blocks` and a point in range `b`.
double compute_max_reduced_distance(std::span<const uint32_t> order, const ColumnBlocks& blocks, IndexRange a,
                                    IndexRange b) {
  if (a.size() > b.size()) std::swap(a, b);
  const size_t first_block = b.begin / ColumnBlocks::kBlockSize;
  const auto get_index = [&](size_t i) { return order[i]; };
  const auto process_blocks = [&](IndexRange block_range, double* maximum) {
    for (size_t p = first_block + block_range.begin; p < first_block + block_range.end; ++p) {
      const IndexRange overlap{std::max(b.begin, blocks[p].begin), std::min(b.end, blocks[p].end)};
      alignas(64) std::array<double, ColumnBlocks::kBlockSize> maxima{};
      blocks.for_each_row(a, get_index, overlap, [&](size_t, const double* row) {
        combine_max(maxima.data(), row, maxima.data(), overlap.size());
      });
      *maximum = std::max(*maximum, *std::max_element(maxima.begin(), maxima.begin() + overlap.size()));
    }
  };
  return parallel_reduce((b.end - 1) / ColumnBlocks::kBlockSize + 1 - first_block,
                         a.size() * blocks.get_block_cost() + 512, 1, 0, process_blocks,
                         [](double x, double y) { return std::max(x, y); })[0];
}

// The diameter of a node is that of a child or a distance between its children, so each pair of points is
// evaluated once.
void set_diameters(InputView points, MergeTree& tree) {
  ProgressPhase phase("computing cluster diameters");
  const Buffer<uint32_t> offsets = tree.get_leaf_offsets();
  const Buffer<uint32_t> sizes = tree.compute_node_sizes();
  Buffer<uint32_t> order(points.size());
  parallel_for(order.size(), 32, [&](size_t i) { order[offsets[i]] = i; });
  ColumnBlocks blocks(points);
  blocks.assign(order);
  const auto get_leaf_range = [&](uint32_t node) {
    return IndexRange{offsets[node], offsets[node] + sizes[node]};
  };
  double distance_count = 0;
  for (Merge& merge : tree.merges) {
    check_for_interrupts();
    merge.height = points.space.to_distance(
        compute_max_reduced_distance(order, blocks, get_leaf_range(merge.left), get_leaf_range(merge.right)));
    distance_count += static_cast<double>(sizes[merge.left]) * sizes[merge.right];
    phase.set_progress(2 * distance_count / static_cast<double>(points.size() * points.size()));
  }
  tree.sort_by_height();
}

}  // namespace

// A complete tree usually evaluates each pair once or twice. With many skewed features, however, each
// splinter group can contain all but a few points, and the time is cubic. The second term corresponds to
// about 0.5 s.
double get_max_distance_count(InputView points) {
  const auto size = static_cast<double>(points.size());
  return 2 * size * size + 1e10 / static_cast<double>(points.dims() + 16);
}

MergeTree run_diana(InputView points, SplitLimit limit, double max_distance_count) {
  DianaSplitter splitter(points, limit.cluster_count, max_distance_count);
  MergeTree tree = build_divisive_tree(points.size(), splitter, {});
  set_diameters(points, tree);
  if (splitter.has_skipped()) tree.placeholder_merge_count = points.size() - limit.cluster_count;
  return tree;
}

size_t estimate_diana_bytes(InputView points) {
  return ColumnBlocks::estimate_bytes(points) +
         points.size() * (kSplittingBytesPerPoint + 136 + ChunkPartition::kMaxChunks * sizeof(double));
}

double compute_divisive_coefficient(const MergeTree& tree, InputView points) {
  if (tree.merges.empty() || tree.placeholder_merge_count > 0) return std::nan("");
  double diameter_sum = 0;
  double weight = 0;
  for_each_index({0, tree.merges.size()}, 32, [&](size_t s) {
    for (const uint32_t child : {tree.merges[s].left, tree.merges[s].right}) {
      if (!tree.is_point(child)) continue;
      weight += points.weights[child];
      // Duplicate rows are separated last, at diameter 0.
      if (points.weights[child] < 2) diameter_sum += points.weights[child] * tree.merges[s].height;
    }
  });
  return 1 - diameter_sum / weight / tree.merges.back().height;
}

}  // namespace pgc::hierarchy
