// Monothetic division: each node is split on one feature, at the threshold or subset of levels that lowers
// the sum of squares most (Chavent, 1998). If every feature has two values, the feature is that of
// association analysis (Williams and Lambert, 1959).
#include <bit>
#include <cmath>
#include <numeric>

#include "distance/one_hot.h"
#include "linalg/decompositions.h"
#include "methods/hierarchy/divisive/splitting.h"
#include "methods/hierarchy/divisive/threshold_bins.h"
#include "preprocessing/metric_transform.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::hierarchy {
namespace {

// Up to this many levels in a node, every subset is evaluated.
constexpr size_t kMaxEnumeratedLevelCount = 12;

// The best split on one feature.
struct FeatureSplit {
  // The decrease of the sum of squares.
  double gain = 0;
  // For a numeric feature, the greatest value of the left child.
  double threshold = 0;
  // For a category, the levels of the left child, in ascending order.
  Buffer<double> levels = {};
};

// Finds the splits of one node. If the deviations from its mean sum to S in one child, and the children have
// weights a and b, the gain is |S|^2 (1 / a + 1 / b).
class NodeSearch {
 public:
  NodeSearch(const Points& points, std::span<const uint32_t> members)
      : points_(points), members_(members), space_(points.space), one_hot_dims_(get_one_hot_dims(space_)) {
    mean_ = parallel_sums(members.size(), 32 + points.dims(), one_hot_dims_ + 1,
                          [&](IndexRange range, double* sums) {
                            for (const uint32_t i : members.subspan(range.begin, range.size()))
                              accumulate_one_hot(space_, points[i], points.weights[i], one_hot_dims_, sums);
                          });
    weight_ = mean_.back();
    for (double& value : mean_) value /= weight_;
    // One contiguous row for each member, since each feature visits them in another order.
    rows_ = Matrix(members.size(), points.dims() + 1);
    parallel_for(members.size(), 32 + points.dims(), [&](size_t m) {
      rows_.get_row(m).back() = points.weights[members[m]];
      std::copy_n(points[members[m]], points.dims(), rows_[m]);
      for (size_t j = 0; j < space_.numeric_dims; ++j) rows_[m][j] -= mean_[j];
    });
  }

  // Indexed by dimension. With `only_best`, the gain of a feature that cannot be the best may be too low.
  std::vector<FeatureSplit> find_splits(bool only_best) const {
    const size_t dims = points_.dims();
    const size_t cost = members_.size() * (128 + 2 * dims);
    const bool uses_bins = only_best && space_.categories.empty() &&
                           members_.size() >= std::max<size_t>(8, dims) * ThresholdBins::kBinCount;
    const std::vector<ThresholdBins> bins =
        uses_bins ? build_threshold_bins(rows_) : std::vector<ThresholdBins>();
    double min_gain = 0;
    for (const ThresholdBins& feature_bins : bins)
      min_gain = std::max(min_gain, feature_bins.get_attained_gain());
    std::vector<FeatureSplit> splits(dims);
    parallel_for(dims, cost, [&](size_t dim) {
      splits[dim] = dim >= space_.numeric_dims
                        ? find_subset(dim)
                        : find_threshold(dim, uses_bins ? &bins[dim] : nullptr, min_gain);
    });
    return splits;
  }

  // The sum of the chi-squared statistics of two-valued `dim` against every feature, over the node's weight.
  double compute_association(size_t dim) const {
    const double* first = points_[members_[0]];
    const size_t dims = points_.dims();
    // The weights that differ from `first` in each feature: for all members, then for those that do in `dim`.
    Buffer<double> sums(2 * dims, 0.0);
    for_each_index({0, members_.size()}, 32 + 2 * dims, [&](size_t m) {
      const double* point = points_[members_[m]];
      for (size_t j = 0; j < dims; ++j) {
        const double fraction = point[j] != first[j] ? get_weight(m) / weight_ : 0;
        sums[j] += fraction;
        sums[dims + j] += point[dim] != first[dim] ? fraction : 0;
      }
    });
    double association = 0;
    for (size_t j = 0; j < dims; ++j) {
      const double variances = sums[dim] * (1 - sums[dim]) * sums[j] * (1 - sums[j]);
      if (variances > 0) association += std::pow(sums[dims + j] - sums[dim] * sums[j], 2) / variances;
    }
    return association;
  }

 private:
  double compute_squared_norm(std::span<const double> vector) const {
    return compute_squared_distance(vector.data(), origin_.data(), vector.size());
  }
  double get_weight(size_t member) const { return rows_[member][points_.dims()]; }

  double compute_gain(double squared_norm, double left_weight) const {
    // A weight that is lost in the total would divide a rounding error by 0.
    const double right_weight = std::max(weight_ - left_weight, 1e-13 * weight_);
    return std::max(squared_norm / left_weight + squared_norm / right_weight,
                    std::numeric_limits<double>::min());
  }

  // With `bins`, scans only those that can have a gain of `min_gain`.
  FeatureSplit find_threshold(size_t dim, const ThresholdBins* bins, double min_gain) const {
    constexpr size_t kPrefetchDistance = 16;
    const size_t numeric_dims = space_.numeric_dims;
    const Buffer<uint32_t> selected =
        bins != nullptr ? bins->select_rows(min_gain) : make_index_range(members_.size());
    Buffer<double> values(selected.size());
    for_each_index({0, values.size()}, 64,
                   [&](size_t i) { values[i] = points_[members_[selected[i]]][dim]; });
    const Buffer<uint32_t> order = argsort(values.data(), values.size());
    const std::span<const double> category_mean =
        std::span(mean_).subspan(numeric_dims, one_hot_dims_ - numeric_dims);
    const double mean_square = compute_squared_norm(category_mean);
    // The numeric deviations, then the weight.
    Buffer<double> sums(numeric_dims + 1, 0.0);
    // The one-hot sums are not centered, so that a row updates one for each category.
    Buffer<double> level_sums(one_hot_dims_, 0.0);
    double level_square = 0;
    double level_product = 0;
    FeatureSplit best;
    for_each_index({0, order.size()}, 64 + 2 * points_.dims(), [&](size_t rank) {
      const uint32_t ahead = order[std::min(rank + kPrefetchDistance, order.size() - 1)];
      __builtin_prefetch(rows_[selected[ahead]]);
      __builtin_prefetch(rows_[selected[ahead]] + points_.dims());
      __builtin_prefetch(&values[ahead]);
      const uint32_t m = selected[order[rank]];
      if (bins != nullptr && (rank == 0 || bins->get_bin(m) != bins->get_bin(selected[order[rank - 1]])))
        std::ranges::copy(bins->get_preceding_sums(bins->get_bin(m)), sums.begin());
      const double weight = get_weight(m);
      accumulate_weighted_point(rows_[m], weight, numeric_dims, sums.data());
      for_each_one_hot_entry(space_, rows_[m], [&](size_t index, double value) {
        level_square += weight * value * (2 * level_sums[index] + weight * value);
        level_product += weight * value * mean_[index];
        level_sums[index] += weight * value;
      });
      const bool is_last_row =
          rank + 1 == order.size() && (bins == nullptr || bins->is_last_bin(bins->get_bin(m)));
      if (is_last_row || (rank + 1 < order.size() && values[order[rank]] == values[order[rank + 1]])) return;
      const double left_weight = sums.back();
      const double gain = compute_gain(compute_squared_norm({sums.data(), numeric_dims}) + level_square -
                                           left_weight * (2 * level_product - left_weight * mean_square),
                                       left_weight);
      if (gain <= best.gain) return;
      best.gain = gain;
      best.threshold = values[order[rank]];
    });
    return best;
  }

  // For each of the `levels` that occur, the sum of the deviations, then the weight.
  Matrix compute_level_sums(size_t dim, Buffer<double>& levels) const {
    Buffer<uint32_t> indices(space_.categories[dim - space_.numeric_dims].level_count, UINT32_MAX);
    Matrix sums(0, one_hot_dims_ + 1);
    for_each_index({0, members_.size()}, 32 + points_.dims(), [&](size_t m) {
      uint32_t& index = indices[static_cast<size_t>(rows_[m][dim])];
      if (index == UINT32_MAX) {
        check_for_interrupts();
        index = levels.size();
        levels.push_back(rows_[m][dim]);
        std::fill_n(sums.add_row(), sums.column_count(), 0.0);
      }
      accumulate_one_hot(space_, rows_[m], get_weight(m), one_hot_dims_, sums[index]);
    });
    for_each_index({0, levels.size()}, one_hot_dims_, [&](size_t level) {
      for (size_t j = space_.numeric_dims; j < one_hot_dims_; ++j)
        sums[level][j] -= sums[level][one_hot_dims_] * mean_[j];
    });
    return sums;
  }

  // Orders the levels along the principal direction of their means, which the power method approximates.
  Buffer<uint32_t> order_levels(const Matrix& sums) const {
    constexpr size_t kIterationCount = 20;
    Buffer<double> scores(sums.row_count());
    std::iota(scores.begin(), scores.end(), 1.0);
    for (size_t iteration = 0; iteration < kIterationCount; ++iteration, check_for_interrupts()) {
      Buffer<double> direction(one_hot_dims_ + 1, 0.0);
      for_each_index({0, scores.size()}, one_hot_dims_, [&](size_t level) {
        accumulate_weighted_point(sums[level], scores[level], one_hot_dims_, direction.data());
      });
      normalize_vector(direction.data(), one_hot_dims_);
      for_each_index({0, scores.size()}, one_hot_dims_, [&](size_t level) {
        scores[level] = pgc::compute_dot_product({sums[level], one_hot_dims_}, direction.data()) /
                        sums[level][one_hot_dims_];
      });
    }
    return argsort(scores.data(), scores.size());
  }

  FeatureSplit find_subset(size_t dim) const {
    Buffer<double> levels;
    const Matrix sums = compute_level_sums(dim, levels);
    // Each step moves one level to the other child: in the order of a Gray code, or else of order_levels().
    Buffer<uint32_t> steps;
    if (levels.size() <= kMaxEnumeratedLevelCount) {
      for (uint32_t code = 1; code < 1U << (levels.size() - 1); ++code)
        steps.push_back(std::countr_zero(code));
    } else {
      steps = order_levels(sums);
      steps.resize(steps.size() - 1);
    }
    Buffer<bool> is_left(levels.size(), false);
    // accumulate_weighted_point() writes one more element.
    Buffer<double> left_sums(one_hot_dims_ + 2, 0.0);
    const std::span<const double> deviations = std::span(left_sums).first(one_hot_dims_);
    FeatureSplit best;
    size_t best_step_count = 0;
    for_each_index({0, steps.size()}, 32 + 2 * one_hot_dims_, [&](size_t step) {
      is_left[steps[step]] = !is_left[steps[step]];
      accumulate_weighted_point(sums[steps[step]], is_left[steps[step]] ? 1 : -1, one_hot_dims_ + 1,
                                left_sums.data());
      const double gain =
          compute_gain(compute_squared_norm(deviations), std::max(left_sums[one_hot_dims_], 1e-13 * weight_));
      if (gain <= best.gain) return;
      best.gain = gain;
      best_step_count = step + 1;
    });
    is_left.assign(levels.size(), false);
    for (const uint32_t level : std::span(steps).first(best_step_count)) is_left[level] = !is_left[level];
    for (size_t level = 0; level < levels.size(); ++level) {
      if (is_left[level]) best.levels.push_back(levels[level]);
    }
    sort_by(best.levels, 4, std::less());
    return best;
  }

  const Points& points_;
  std::span<const uint32_t> members_;
  const MetricSpace& space_;
  size_t one_hot_dims_;
  Buffer<double> origin_ = Buffer<double>(one_hot_dims_, 0.0);
  double weight_ = 0;
  Buffer<double> mean_;
  // The numeric deviations from `mean_`, the levels, and the weight.
  Matrix rows_;
};

bool has_only_two_valued_features(const Points& points) {
  Buffer<double> second_values(points.coords.get_row(0));
  InterruptPoller poller;
  for (size_t i = 1; i < points.size(); ++i) {
    for (size_t j = 0; j < points.dims(); ++j) {
      if (points[i][j] == points[0][j] || points[i][j] == second_values[j]) continue;
      if (second_values[j] != points[0][j]) return false;
      second_values[j] = points[i][j];
    }
    poller.add_cost(4 * points.dims());
  }
  return true;
}

class MonotheticSplitter final : public Splitter {
 public:
  explicit MonotheticSplitter(const Points& points)
      : points_(points),
        uses_association_(has_only_two_valued_features(points)),
        is_left_(points.size(), false) {}

  double compute_height(std::span<const uint32_t> members) override {
    const NodeSearch search(points_, members);
    const std::vector<FeatureSplit> splits = search.find_splits(!uses_association_);
    Buffer<double> scores(points_.dims());
    parallel_for(points_.dims(), uses_association_ ? members.size() * (32 + 2 * points_.dims()) : 1,
                 [&](size_t dim) {
                   scores[dim] = uses_association_ && splits[dim].gain > 0
                                     ? std::max(1.0, search.compute_association(dim))
                                     : splits[dim].gain;
                 });
    // Rounding errors must not decide between equal scores.
    const double min_score = std::ranges::max(scores) * (1 - 1e-12);
    const size_t dim =
        std::ranges::find_if(scores, [&](double score) { return score >= min_score; }) - scores.begin();
    const FeatureSplit& best = splits[dim];
    parallel_for(members.size(), 32, [&](size_t m) {
      const double value = points_[members[m]][dim];
      is_left_[members[m]] =
          best.levels.empty() ? value <= best.threshold : std::ranges::binary_search(best.levels, value);
    });
    return std::sqrt(2 * best.gain);
  }

  size_t split(std::span<uint32_t> members) override {
    return stable_partition(members, [&](size_t m) { return is_left_[members[m]]; });
  }

 private:
  const Points& points_;
  bool uses_association_;
  // By point: its side in the best split of its current node.
  Buffer<bool> is_left_;
};

}  // namespace

MergeTree run_monothetic_division(const Points& points, SplitLimit limit) {
  MonotheticSplitter splitter(points);
  return build_divisive_tree(points.size(), splitter, limit);
}

size_t estimate_monothetic_bytes(const Points& points) {
  return points.size() * (kSplittingBytesPerPoint + 9 * points.dims() + 64);
}

}  // namespace pgc::hierarchy
