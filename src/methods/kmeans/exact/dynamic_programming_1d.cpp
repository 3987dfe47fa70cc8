// Optimal one-dimensional k-means by dynamic programming (Wang and Song, 2011), with divide-and-conquer
// optimization. The optimal clusters are intervals of the sorted points. Parameter: k.
#include <bit>
#include <limits>

#include "methods/kmeans/exact/exact.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

struct IntervalMoments {
  double weight = 0;
  double mean = 0;
  double sum_of_squares = 0;
};

// Merging never subtracts sums of squares. Prefix sums would lose a low-variance cluster far from the origin
// to cancellation.
IntervalMoments merge_moments(const IntervalMoments& a, const IntervalMoments& b) {
  const double weight = a.weight + b.weight;
  if (weight == 0) return {};
  const double difference = b.mean - a.mean;
  const double fraction = b.weight / weight;
  return {weight, a.weight == 0 ? b.mean : a.mean + difference * fraction,
          a.sum_of_squares + b.sum_of_squares + difference * difference * a.weight * fraction};
}

// The sorted points. get_moments() takes constant time for any interval: it merges a block suffix, a block
// prefix and a disjoint sparse table query for the complete blocks between them.
class SortedPoints {
 public:
  explicit SortedPoints(const Points& points)
      : values_(points.size()),
        weights_(points.size()),
        block_prefixes_(points.size()),
        block_suffixes_(points.size()) {
    const Buffer<uint32_t> order = argsort(points[0], points.size());
    block_count_ = (size() + kBlockSize - 1) / kBlockSize;
    parallel_for(block_count_, 64 * kBlockSize, [&](size_t block) {
      const IndexRange range{block * kBlockSize, std::min(size(), (block + 1) * kBlockSize)};
      IntervalMoments moments;
      for (size_t i = range.begin; i < range.end; ++i) {
        values_[i] = points[order[i]][0];
        weights_[i] = points.weights[order[i]];
        block_prefixes_[i] = moments = merge_moments(moments, get_point_moments(i));
      }
      moments = {};
      for (size_t i = range.end; i-- > range.begin;)
        block_suffixes_[i] = moments = merge_moments(get_point_moments(i), moments);
    });

    // At each level, a block's entry covers the blocks from it to the midpoint of its span of 2 << level
    // blocks.
    sparse_table_.resize(std::bit_width(block_count_) * block_count_);
    run_parallel_tasks(std::bit_width(block_count_), [&](size_t level) {
      IntervalMoments* row = &sparse_table_[level * block_count_];
      const size_t half = size_t{1} << level;
      for_each_index({0, block_count_}, 64, [&](size_t b) {
        if ((b & half) != 0)
          row[b] = merge_moments(b % half == 0 ? IntervalMoments() : row[b - 1], get_block_moments(b));
        const size_t reverse_index = block_count_ - 1 - b;
        const bool is_at_midpoint = (reverse_index + 1) % half == 0 || b == 0;
        if ((reverse_index & half) == 0)
          row[reverse_index] = merge_moments(get_block_moments(reverse_index),
                                             is_at_midpoint ? IntervalMoments() : row[reverse_index + 1]);
      });
    });
  }

  size_t size() const { return values_.size(); }
  double get_value(size_t i) const { return values_[i]; }
  double get_weight(size_t i) const { return weights_[i]; }

  IntervalMoments get_moments(size_t begin, size_t end) const {
    const size_t first_block = begin / kBlockSize;
    const size_t last_block = (end - 1) / kBlockSize;
    IntervalMoments moments;
    if (first_block == last_block) {
      for (size_t i = begin; i < end; ++i) moments = merge_moments(moments, get_point_moments(i));
      return moments;
    }
    if (last_block - first_block == 2) moments = get_block_moments(first_block + 1);
    if (last_block - first_block > 2) {
      const IntervalMoments* row =
          &sparse_table_[(std::bit_width((first_block + 1) ^ (last_block - 1)) - 1) * block_count_];
      moments = merge_moments(row[first_block + 1], row[last_block - 1]);
    }
    return merge_moments(merge_moments(block_suffixes_[begin], block_prefixes_[end - 1]), moments);
  }

 private:
  static constexpr size_t kBlockSize = 32;

  IntervalMoments get_point_moments(size_t i) const { return {weights_[i], values_[i], 0}; }
  IntervalMoments get_block_moments(size_t block) const { return block_suffixes_[block * kBlockSize]; }

  Buffer<double> values_;
  Buffer<double> weights_;
  Buffer<IntervalMoments> block_prefixes_;
  Buffer<IntervalMoments> block_suffixes_;
  Buffer<IntervalMoments> sparse_table_;
  size_t block_count_ = 0;
};

// For each end index, the optimal partition of the preceding points into a fixed number of clusters.
struct DpRow {
  explicit DpRow(size_t end_count) : cost(end_count), last_cut(end_count), middle_cut(end_count) {}

  Buffer<double> cost;
  Buffer<uint32_t> last_cut;
  // Only the middle cut is stored and both halves are solved recursively (Hirschberg, 1975), so memory does
  // not grow with k.
  Buffer<uint32_t> middle_cut;
};

class DpSolver {
 public:
  explicit DpSolver(const SortedPoints& sorted_points)
      : sorted_points_(sorted_points),
        previous_row_(sorted_points.size() + 1),
        current_row_(sorted_points.size() + 1) {}

  void solve_range(IndexRange range, size_t k, Matrix& centers, ProgressPhase* phase) {
    if (k == 1) {
      *centers.add_row() = sorted_points_.get_moments(range.begin, range.end).mean;
      return;
    }
    parallel_for(range.size(), 64, [&](size_t i) {
      current_row_.cost[range.begin + i + 1] =
          sorted_points_.get_moments(range.begin, range.begin + i + 1).sum_of_squares;
    });
    for (size_t cluster_count = 2; cluster_count <= k; ++cluster_count) {
      check_for_interrupts();
      std::swap(previous_row_, current_row_);
      is_middle_row_ = cluster_count == k / 2 + 1;
      // Every preceding and following cluster requires at least one point.
      const size_t last_end = range.end - (k - cluster_count);
      fill_row({cluster_count == k ? last_end : range.begin + cluster_count, last_end + 1},
               range.begin + cluster_count - 1);
      if (phase != nullptr)
        phase->set_progress(0.5 * static_cast<double>(cluster_count) / static_cast<double>(k));
    }
    const size_t middle = current_row_.middle_cut[range.end];
    solve_range({range.begin, middle}, k / 2, centers, nullptr);
    solve_range({middle, range.end}, k - k / 2, centers, nullptr);
  }

 private:
  // The optimal last cut is nondecreasing in the end index, so solved ends bound the search range of the ends
  // between them.
  void fill_row(IndexRange ends, size_t min_cut) {
    solve_cell(ends.end - 1, min_cut, ends.end - 2);
    for (size_t step = std::bit_floor(ends.size()); step > 0; step /= 2) {
      const size_t count = (ends.size() - 1 + step) / (2 * step);
      parallel_for_blocks(count, 64 + 16 * step, [&](IndexRange block) {
        InterruptPoller poller;
        for (size_t i = block.begin; i < block.end; ++i) {
          const size_t end = ends.end - 1 - (2 * i + 1) * step;
          const size_t low = end >= ends.begin + step ? current_row_.last_cut[end - step] : min_cut;
          const size_t high = std::clamp<size_t>(current_row_.last_cut[end + step], low, end - 1);
          solve_cell(end, low, high);
          poller.add_cost(8 * (high - low));
        }
      });
    }
  }

  void solve_cell(size_t end, size_t low, size_t high) {
    // The sums are centered on the mean of the shortest interval and extended one point at a time.
    const IntervalMoments shortest = sorted_points_.get_moments(high, end);
    double weight = shortest.weight;
    double sum = 0;
    double sum_of_squares = shortest.sum_of_squares;
    double best_cost = previous_row_.cost[high] + sum_of_squares;
    size_t best_cut = high;
    for_each_index({0, high - low}, 8, [&](size_t reverse_index) {
      const size_t cut = high - 1 - reverse_index;
      const double difference = sorted_points_.get_value(cut) - shortest.mean;
      weight += sorted_points_.get_weight(cut);
      sum += sorted_points_.get_weight(cut) * difference;
      sum_of_squares += sorted_points_.get_weight(cut) * difference * difference;
      const double cost = previous_row_.cost[cut] + (sum_of_squares - sum * (sum / weight));
      best_cut = cost < best_cost ? cut : best_cut;
      best_cost = cost < best_cost ? cost : best_cost;
    });
    current_row_.cost[end] = best_cost;
    current_row_.last_cut[end] = best_cut;
    current_row_.middle_cut[end] = is_middle_row_ ? best_cut : previous_row_.middle_cut[best_cut];
  }

  const SortedPoints& sorted_points_;
  DpRow previous_row_;
  DpRow current_row_;
  bool is_middle_row_ = false;
};

}  // namespace

Matrix solve_1d(const Points& points, size_t k) {
  ProgressPhase phase("computing optimal one-dimensional partition");
  const SortedPoints sorted_points(points);
  Matrix centers(0, 1);
  DpSolver(sorted_points).solve_range({0, sorted_points.size()}, k, centers, &phase);
  return centers;
}

}  // namespace pgc::kmeans
