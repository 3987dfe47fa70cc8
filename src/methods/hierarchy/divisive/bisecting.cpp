// Bisecting k-means (Steinbach, Karypis and Kumar, 2000): each node is split by k-means with k = 2.
#include <cmath>

#include "methods/hierarchy/divisive/splitting.h"
#include "methods/kmeans/initial_partition.h"
#include "neighbors/center_index.h"
#include "runtime/parallel.h"

namespace pgc::hierarchy {
namespace {

class TwoMeansSplitter final : public Splitter {
 public:
  explicit TwoMeansSplitter(const Points& points) : points_(points) {}

  double compute_height(std::span<const uint32_t> members) override {
    // Scaling can round distinct rows to one point. The rounding error of their mean must not split them.
    InterruptPoller poller;
    if (std::ranges::all_of(members, [&](uint32_t i) {
          poller.add_cost(32 + points_.dims());
          return is_same_point(i, members[0]);
        })) {
      return 0;
    }
    const MetricSpace& space = points_.space;
    const size_t one_hot_dims = get_one_hot_dims(space);
    const size_t cost = 32 + points_.dims();
    const Buffer<double> sums =
        parallel_sums(members.size(), cost, one_hot_dims + 1, [&](IndexRange range, double* partial) {
          for (const uint32_t i : members.subspan(range.begin, range.size()))
            accumulate_one_hot(space, points_[i], points_.weights[i], one_hot_dims, partial);
        });
    Matrix mean(1, one_hot_dims);
    for (size_t j = 0; j < one_hot_dims; ++j) mean[0][j] = sums[j] / sums[one_hot_dims];
    const CenterIndex center_index(mean, space);
    return std::sqrt(2 * parallel_sum(members.size(), cost, [&](size_t m) {
                       return points_.weights[members[m]] *
                              center_index.compute_cost(points_[members[m]], 0, mean);
                     }));
  }

  size_t split(std::span<uint32_t> members) override {
    if (members.size() == 2) return 1;
    // The splits near the root determine the clusters of most cuts.
    const bool use_local_search = 64 * members.size() >= points_.size();
    const FitResult fit =
        kmeans::compute_initial_partition(points_.select_subset(members), 2, members[0], use_local_search);
    const size_t left_size =
        stable_partition(members, [&](size_t i) { return fit.labels[i] == fit.labels[0]; });
    if (left_size < members.size()) return left_size;
    // k-means assigns all points to one cluster if their differences are below its precision.
    const uint32_t first = members[0];
    return stable_partition(members, [&](size_t i) { return is_same_point(members[i], first); });
  }

 private:
  bool is_same_point(size_t a, size_t b) const {
    return std::equal(points_[a], points_[a] + points_.dims(), points_[b]);
  }

  const Points& points_;
};

}  // namespace

MergeTree run_bisecting_kmeans(const Points& points, SplitLimit limit) {
  TwoMeansSplitter splitter(points);
  return build_divisive_tree(points.size(), splitter, limit);
}

size_t estimate_bisecting_bytes(const Points& points) {
  return points.size() * (kSplittingBytesPerPoint + 12 * points.dims() + 32);
}

}  // namespace pgc::hierarchy
