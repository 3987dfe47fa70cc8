#include "neighbors/kd_tree/point_order.h"

#include <cmath>
#include <vector>

#include "neighbors/kd_tree/kernels.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kd {
namespace {

constexpr size_t kPrefetchDistance = 48;

// Maps floats to unsigned integers with the same order.
uint32_t to_ordered_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | uint32_t{1} << 31);
}

bool is_in_one_leaf(IndexRange range) {
  return range.size() == 0 || range.begin / kLeafSize == (range.end - 1) / kLeafSize;
}

// A SIMD sort is faster than a scalar selection, and in low dimensions one sort serves several splits.
class KdSorter {
 public:
  KdSorter(const Matrix& coords, const MetricSpace& space)
      : coords_(coords), space_(space), keys_(coords.row_count()) {
    parallel_for(keys_.size(), 1, [&](size_t i) { keys_[i] = i; });
  }

  Buffer<uint32_t> compute_order() && {
    // Splits breadth-first until the ranges can occupy all threads.
    const size_t max_task_size = std::max<size_t>(size_t{1} << 12, keys_.size() / 6);
    Buffer<IndexRange> ranges = partition_by_completeness();
    while (!ranges.empty() && std::ranges::max(ranges, {}, &IndexRange::size).size() > max_task_size) {
      std::vector<Buffer<IndexRange>> subranges(ranges.size());
      run_parallel_tasks(ranges.size(), [&](size_t i) { sort_and_split(ranges[i], subranges[i]); });
      ranges.clear();
      for (const Buffer<IndexRange>& task_ranges : subranges) ranges.append(task_ranges);
    }
    run_parallel_tasks(ranges.size(), [&](size_t i) { sort_subtree(ranges[i]); });

    Buffer<uint32_t> order(keys_.size());
    parallel_for(order.size(), 1, [&](size_t i) { order[i] = get_sort_index(keys_[i]); });
    return order;
  }

 private:
  struct Axis {
    size_t dim = 0;
    double reference = 0;
    double stddev = 0;
    double second_stddev = 0;  // Second largest among the coordinates.
  };

  // A missing value sorts before all others, so that points that lack the same coordinates share their boxes.
  double replace_missing(double value, size_t dim) const {
    if (!std::isnan(value)) [[likely]] {
      return value;
    }
    return dim < std::min(space_.numeric_dims, space_.dimension_weights.size())
               ? -space_.dimension_weights[dim]
               : -1;
  }

  const double* get_point(size_t tree_index) const { return coords_[get_sort_index(keys_[tree_index])]; }

  // A missing value makes the boxes that contain its point unbounded, so such points get their own subtrees.
  Buffer<IndexRange> partition_by_completeness() {
    size_t complete_count = keys_.size();
    if (space_.accepts_missing_values()) {
      parallel_for(keys_.size(), space_.dims(), [&](size_t i) {
        keys_[i] = pack_sort_key(space_.has_missing_value(coords_[i]) ? 1 : 0, i);
      });
      sort_keys(keys_);
      complete_count = std::ranges::lower_bound(keys_, pack_sort_key(1, 0)) - keys_.begin();
    }
    Buffer<IndexRange> ranges(1, IndexRange{0, complete_count});
    if (complete_count < keys_.size()) ranges.push_back({complete_count, keys_.size()});
    return ranges;
  }

  void sort_subtree(IndexRange subtree) {
    Buffer<IndexRange> ranges(1, subtree);
    InterruptPoller poller;
    while (!ranges.empty()) {
      const IndexRange range = ranges.back();
      ranges.resize(ranges.size() - 1);
      sort_and_split(range, ranges);
      poller.add_cost(32 * range.size() + 64 * coords_.column_count());
    }
  }

  // Selects the coordinate with the largest standard deviation in a sample of `range`.
  Axis select_split_axis(IndexRange range) const {
    const size_t sample_count = std::clamp<size_t>(range.size() / 8, 32, 256);
    std::array<const double*, 256> sample;
    for (size_t i = 0; i < sample_count; ++i)
      sample[i] = get_point(range.begin + i * range.size() / sample_count);
    Axis axis;
    for (size_t j = 0; j < coords_.column_count(); ++j) {
      const double reference = replace_missing(sample[sample_count / 2][j], j);
      double sum = 0;
      double sum_of_squares = 0;
      for (size_t i = 0; i < sample_count; ++i) {
        double difference = replace_missing(sample[i][j], j) - reference;
        if (j >= space_.numeric_dims && difference != 0)
          difference = space_.categories[j - space_.numeric_dims].mismatch_distance;
        sum += difference;
        sum_of_squares += difference * difference;
      }
      const double mean = j < space_.numeric_dims ? sum / static_cast<double>(sample_count) : 0;
      const double variance_factor = j < space_.numeric_dims ? 1 : 0.5;
      const double stddev = std::sqrt(
          std::max(0.0, variance_factor * sum_of_squares / static_cast<double>(sample_count) - mean * mean));
      if (stddev > axis.stddev) {
        axis = {j, reference, stddev, axis.stddev};
      } else {
        axis.second_stddev = std::max(axis.second_stddev, stddev);
      }
    }
    return axis;
  }

  // Sorts `range` along its split axis, and appends the subranges that span several leaves to `subranges`.
  void sort_and_split(IndexRange range, Buffer<IndexRange>& subranges) {
    if (is_in_one_leaf(range)) return;
    const Axis axis = select_split_axis(range);
    const double scale_factor = axis.stddev > 1e-150 && axis.dim < space_.numeric_dims ? 1 / axis.stddev : 1;
    parallel_for_blocks(range.size(), 8, [&](IndexRange block) {
      const double* column = coords_[0] + axis.dim;
      const size_t stride = coords_.column_count();
      const std::span keys(&keys_[range.begin + block.begin], block.size());
      for (size_t i = 0; i < keys.size(); ++i) {
        __builtin_prefetch(column +
                           get_sort_index(keys[std::min(i + kPrefetchDistance, keys.size() - 1)]) * stride);
        uint64_t& key = keys[i];
        const double offset = std::clamp(
            (replace_missing(column[get_sort_index(key) * stride], axis.dim) - axis.reference) * scale_factor,
            -1e30, 1e30);
        key = pack_sort_key(to_ordered_bits(static_cast<float>(offset)), get_sort_index(key));
      }
    });
    sort_keys({&keys_[range.begin], range.size()});
    split_sorted(range, axis, subranges);
  }

  // Returns the boundary between the two largest nodes of the sorted `range`. If many points have the median
  // value, as in a binary or categorical feature, the boxes on both sides would contain it, so the split
  // moves to an end of that run.
  size_t find_split_index(IndexRange range) const {
    const size_t aligned = (range.end - 1) & ~(std::bit_floor(range.begin ^ (range.end - 1)) - 1);
    if (range.size() <= 4 * kLeafSize) return aligned;
    const size_t middle = range.begin + range.size() / 2;
    const uint32_t value = get_sort_value(keys_[middle]);
    const uint64_t* keys = keys_.data();
    const size_t first = std::lower_bound(keys + range.begin, keys + middle, pack_sort_key(value, 0)) - keys;
    const size_t end =
        std::upper_bound(keys + middle, keys + range.end, pack_sort_key(value, UINT32_MAX)) - keys;
    const size_t run_boundary = middle - first <= end - middle ? first : end;
    // Very unbalanced splits would require too many sorts.
    const bool is_boundary_better =
        8 * (end - first) >= range.size() &&
        64 * std::min(run_boundary - range.begin, range.end - run_boundary) >= range.size();
    return is_boundary_better ? run_boundary : aligned;
  }

  // Splits the sorted `range`, recursively while a half is elongated along `axis`.
  void split_sorted(IndexRange range, const Axis& axis, Buffer<IndexRange>& subranges) const {
    constexpr double kMinElongation = 2.6;  // A uniform distribution has stddev = length / 3.46.
    const size_t middle = find_split_index(range);
    for (const IndexRange half : {IndexRange{range.begin, middle}, IndexRange{middle, range.end}}) {
      if (is_in_one_leaf(half)) continue;
      // Twice the interquartile range, which ignores the tails.
      const size_t quarter = half.size() / 4;
      const double length =
          2 * (get_point(half.end - 1 - quarter)[axis.dim] - get_point(half.begin + quarter)[axis.dim]);
      if (axis.dim < space_.numeric_dims && length > kMinElongation * axis.second_stddev) {
        split_sorted(half, axis, subranges);
      } else {
        subranges.push_back(half);
      }
    }
  }

  const Matrix& coords_;
  const MetricSpace& space_;
  Buffer<uint64_t> keys_;
};

}  // namespace

Buffer<uint32_t> compute_kd_order(const Matrix& coords, const MetricSpace& space) {
  return KdSorter(coords, space).compute_order();
}

}  // namespace pgc::kd
