#include "quality/separation.h"

#include <array>
#include <cmath>

#include "distance/euclidean.h"
#include "distance/one_hot.h"
#include "runtime/parallel.h"
#include "runtime/random.h"
#include "runtime/sort.h"

namespace pgc {
namespace {

// The histogram of two clusters has this many bins between their medians, and half as many beyond each.
constexpr size_t kInnerBinCount = 16;
constexpr size_t kFirstInnerBin = kInnerBinCount / 2;
constexpr size_t kPeakWidth = kInnerBinCount / 4;

// Reorders `values`.
double select_median(Buffer<double>& values) {
  double* median = &values[values.size() / 2];
  std::nth_element(values.begin(), median, values.end());
  return *median;
}

class PairHistogram {
 public:
  void add_positions(const Buffer<double>& positions, double left_median, double right_median) {
    for (const double position : positions) {
      const double bin =
          kFirstInnerBin + kInnerBinCount * (position - left_median) / (right_median - left_median);
      if (bin >= 0 && bin < 2 * kInnerBinCount) ++counts_[static_cast<size_t>(bin)];
    }
  }

  double sum_bins(size_t begin, size_t width) const {
    double sum = 0;
    for (size_t bin = begin; bin < begin + width; ++bin) sum += counts_[bin];
    return sum;
  }

  // The maximum count in kPeakWidth adjacent bins of [begin, end).
  double find_peak(size_t begin, size_t end) const {
    double peak = 0;
    for (; begin + kPeakWidth <= end; ++begin) peak = std::max(peak, sum_bins(begin, kPeakWidth));
    return peak;
  }

 private:
  std::array<double, 2 * kInnerBinCount> counts_{};
};

// Twice the log-likelihood ratio of two Poisson counts against equal density. The valley is `width_ratio`
// times as wide as the peak.
double compute_dip_deviance(double peak_count, double valley_count, double width_ratio) {
  const double expected_peak_count = (peak_count + valley_count) / (1 + width_ratio);
  const auto compute_term = [](double count, double expected) {
    return count > 0 ? 2 * count * std::log(count / expected) : 0;
  };
  return compute_term(peak_count, expected_peak_count) +
         compute_term(valley_count, width_ratio * expected_peak_count);
}

// For clusters too small for a histogram: whether the gap between them is so wide, relative to their ranges,
// that uniformly distributed positions would rarely leave it.
bool has_wide_gap(const Buffer<double>& left, const Buffer<double>& right, size_t point_count) {
  // The tail of a skewed distribution often has a few close points by chance.
  if (16 * std::min(left.size(), right.size()) < point_count) return false;
  const auto [left_min, left_max] = std::ranges::minmax(left);
  const auto [right_min, right_max] = std::ranges::minmax(right);
  const double gap = right_min - left_max;
  const double max_range = std::max(left_max - left_min, right_max - right_min);
  const auto min_size = static_cast<double>(std::min(left.size(), right.size()));
  constexpr double kMaxProbability = 1e-3;
  return gap > 2 * max_range && std::pow(max_range / (gap + max_range), 2 * (min_size - 1)) < kMaxProbability;
}

}  // namespace

SeparationTest::SeparationTest(const Points& points, Labels labels, const Centroids& centroids)
    : points_(points),
      centroids_(centroids),
      members_(labels, points.weights),
      squared_distances_(points.size(), centroids.means.row_count()) {
  const size_t cluster_count = centroids.means.row_count();
  parallel_for(points.size(), cluster_count * (24 + points.dims()), [&](size_t i) {
    for (size_t c = 0; c < cluster_count; ++c)
      squared_distances_[i][c] = centroids.compute_squared_distance(c, points.space, points[i]);
    if (labels[i] < 0) return;
    // With many dimensions and few points, each point's pull on its own centroid would open a dip.
    const auto size = static_cast<double>(members_.get_members(labels[i]).size());
    if (size > 1) squared_distances_[i][labels[i]] *= size * size / ((size - 1) * (size - 1));
  });
}

Buffer<double> SeparationTest::project_members(size_t own, size_t a, size_t b) const {
  const std::span<const uint32_t> members = members_.get_members(own);
  Buffer<double> positions(members.size());
  for (size_t m = 0; m < members.size(); ++m)
    positions[m] = (squared_distances_[members[m]][a] - squared_distances_[members[m]][b]) / 2;
  // Uniform noise as wide as a category's contribution closes the gaps that this category alone leaves.
  size_t dim = points_.space.numeric_dims;
  InterruptPoller poller;
  for (const Category& category : points_.space.categories) {
    double min_difference = 0;
    double max_difference = 0;
    for (const size_t end = dim + category.level_count; dim < end; ++dim) {
      min_difference = std::min(min_difference, centroids_.means[b][dim] - centroids_.means[a][dim]);
      max_difference = std::max(max_difference, centroids_.means[b][dim] - centroids_.means[a][dim]);
    }
    const double width = (max_difference - min_difference) * get_one_hot_value(category);
    SplitMix64 random(hash_term(dim, own));
    for (double& position : positions) position += width * (random.next_uniform() - 0.5);
    poller.add_cost(4 * category.level_count + 8 * positions.size());
  }
  return positions;
}

SeparationTest::Dip SeparationTest::find_dip(size_t a, size_t b, double max_density_ratio) const {
  // The square of a z-score, high enough for the search over windows and over values of k.
  constexpr double kMinDeviance = 3.5 * 3.5;
  Buffer<double> left = project_members(a, a, b);
  Buffer<double> right = project_members(b, a, b);
  if (has_wide_gap(left, right, points_.size())) return Dip::significant;
  const double left_median = select_median(left);
  const double right_median = select_median(right);
  if (!(left_median < right_median)) return Dip::absent;
  PairHistogram histogram;
  histogram.add_positions(left, left_median, right_median);
  histogram.add_positions(right, left_median, right_median);

  Dip dip = Dip::absent;
  for (size_t width = kPeakWidth; width <= 3 * kPeakWidth; width += kPeakWidth) {
    const double width_ratio = static_cast<double>(width) / kPeakWidth;
    for (size_t begin = kFirstInnerBin; begin + width <= kFirstInnerBin + kInnerBinCount; ++begin) {
      const double valley_count = histogram.sum_bins(begin, width);
      const double peak_count =
          std::min(histogram.find_peak(0, begin), histogram.find_peak(begin + width, 2 * kInnerBinCount));
      if (valley_count > max_density_ratio * width_ratio * peak_count) continue;
      if (compute_dip_deviance(peak_count, valley_count, width_ratio) >= kMinDeviance)
        return Dip::significant;
      dip = Dip::insignificant;
    }
  }
  return dip;
}

size_t SeparationTest::count_modes(double max_density_ratio) const {
  const Matrix& means = centroids_.means;
  const size_t cluster_count = means.row_count();
  Buffer<std::array<uint32_t, 2>> pairs;
  Buffer<double> pair_distances;
  for_each_index({0, cluster_count}, cluster_count * (16 + means.column_count()), [&](size_t a) {
    for (size_t b = 0; b < a; ++b) {
      if (centroids_.weights[a] == 0 || centroids_.weights[b] == 0) continue;
      pairs.push_back({static_cast<uint32_t>(a), static_cast<uint32_t>(b)});
      pair_distances.push_back(compute_squared_distance(means[a], means[b], means.column_count()));
    }
  });

  // A group is named by one of its clusters. Its nearest pair with another group needs a significant dip. The
  // other pairs need only a dip, or a cluster of a few points would connect all groups.
  Buffer<uint32_t> groups(cluster_count);
  for (size_t c = 0; c < cluster_count; ++c) groups[c] = c;
  Buffer<bool> is_separated(cluster_count * cluster_count, false);
  const auto mark_separated = [&](size_t a, size_t b) {
    is_separated[a * cluster_count + b] = is_separated[b * cluster_count + a] = true;
  };
  size_t mode_count = centroids_.nonempty_count;
  InterruptPoller poller;
  for (const uint32_t pair : argsort(pair_distances.data(), pairs.size())) {
    const auto [a, b] = pairs[pair];
    const uint32_t target = groups[a];
    const uint32_t source = groups[b];
    poller.add_cost(8);
    if (target == source) continue;
    poller.add_cost(4096 + 64 * (members_.get_members(a).size() + members_.get_members(b).size()));
    const Dip dip = find_dip(a, b, max_density_ratio);
    if (dip == Dip::significant) mark_separated(target, source);
    if (dip != Dip::absent && is_separated[target * cluster_count + source]) continue;
    for (size_t c = 0; c < cluster_count; ++c) {
      if (groups[c] == source) groups[c] = target;
      if (is_separated[source * cluster_count + c]) mark_separated(target, c);
    }
    --mode_count;
  }
  return mode_count;
}

}  // namespace pgc
