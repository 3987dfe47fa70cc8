#include "methods/kmeans/hartigan.h"

#include <cmath>
#include <optional>

#include "methods/kmeans/hamerly_partition.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

// Finds the centers near a point. They are sorted by their first coordinate, so that in few dimensions a
// search reads only a small range of them.
class CenterRangeSearch {
 public:
  CenterRangeSearch(const Matrix& centers, const MetricSpace& space)
      : space_(space),
        order_(argsort(centers[0], centers.row_count(), centers.column_count())),
        columns_(centers.column_count(), MetricSpace::get_padded_count(order_.size()), 0.0),
        squared_distances_(columns_.column_count()) {
    for_each_index({0, order_.size()}, 4 * centers.column_count(), [&](size_t rank) {
      for (size_t j = 0; j < centers.column_count(); ++j) columns_[j][rank] = centers[order_[rank]][j];
    });
  }

  template <class Body>
  void for_each_center_within(const double* point, double squared_radius, const Body& body) {
    const std::span<const double> first_coordinates(columns_[0], order_.size());
    const double radius = std::sqrt(squared_radius);
    // The kernel reads aligned blocks.
    constexpr size_t kBlockSize = MetricSpace::get_padded_count(1);
    const size_t begin =
        (std::ranges::lower_bound(first_coordinates, point[0] - radius) - first_coordinates.begin()) /
        kBlockSize * kBlockSize;
    const size_t end =
        std::ranges::upper_bound(first_coordinates, point[0] + radius) - first_coordinates.begin();
    if (begin >= end) return;
    space_.compute_reduced_distances(point, columns_[0] + begin, columns_.column_count(), end - begin,
                                     squared_distances_.data());
    for (size_t rank = begin; rank < end; ++rank) {
      if (squared_distances_[rank - begin] <= squared_radius) body(order_[rank]);
    }
  }

 private:
  const MetricSpace& space_;
  Buffer<uint32_t> order_;
  Matrix columns_;
  Buffer<double> squared_distances_;
};

// Applies one transfer pass to `means` and returns the objective decrease. `partition` is not modified: a
// transferred point is nearer to its new mean, so move_centers() reassigns it.
double transfer_points(const HamerlyPartition& partition, Matrix& means) {
  const Points& points = partition.get_points();
  const size_t dims = points.dims();
  ClusterSums sums = partition.get_sums();
  double min_cluster_weight = sums.get_weight(0);
  for (size_t c = 0; c < sums.get_cluster_count(); ++c)
    min_cluster_weight = std::min(min_cluster_weight, sums.get_weight(c));

  constexpr size_t kMinSearchedCenterCount = 48;
  std::optional<CenterRangeSearch> search;
  if (means.row_count() >= kMinSearchedCenterCount) search.emplace(means, points.space);

  double gain = 0;
  InterruptPoller poller;
  for_each_index({0, points.size()}, 16, [&](size_t i) {
    const size_t source = partition.get_label(i);
    const double weight = points.weights[i];
    const double remaining_weight = sums.get_weight(source) - weight;
    if (sums.get_point_count(source) < 2 || !(remaining_weight > 1e-9 * weight)) return;
    // The bounds and `search` are slightly stale after a transfer, but any transfer causes another pass.
    const double upper = partition.get_upper_bound(i);
    const double lower = partition.get_lower_bound(i);
    if (min_cluster_weight * remaining_weight * lower * lower >
        sums.get_weight(source) * (min_cluster_weight + weight) * upper * upper)
      return;

    const double removal_gain =
        sums.get_weight(source) / remaining_weight * compute_squared_distance(points[i], means[source], dims);
    double min_cost = removal_gain * (1 - 1e-12);
    size_t target = source;
    const auto evaluate_target = [&](size_t c) {
      if (c == source) return;
      const double cost = sums.get_weight(c) / (sums.get_weight(c) + weight) *
                          compute_squared_distance(points[i], means[c], dims);
      if (cost < min_cost) {
        min_cost = cost;
        target = c;
      }
    };
    if (search && min_cluster_weight > 0) {
      search->for_each_center_within(points[i], removal_gain * (1 + weight / min_cluster_weight),
                                     evaluate_target);
    } else {
      for (size_t c = 0; c < means.row_count(); ++c) evaluate_target(c);
    }
    poller.add_cost(means.row_count() * (16 + dims));
    if (target == source) return;
    gain += weight * (removal_gain - min_cost);
    sums.remove_point(source, points[i], weight, points.space);
    sums.add_point(target, points[i], weight, points.space);
    sums.compute_mean(source, means[source]);
    sums.compute_mean(target, means[target]);
  });
  return gain;
}

}  // namespace

LloydResult run_hartigan(Partition& partition, const LloydOptions& options) {
  LloydResult result = run_lloyd(partition, options);
  while (result.converged) {
    Matrix means = partition.compute_optimal_centers();
    if (transfer_points(dynamic_cast<const HamerlyPartition&>(partition), means) <=
        std::max(options.tolerance, 1e-14) * result.objective)
      break;
    if (result.iteration_count == options.max_iterations)
      return {result.objective, result.iteration_count, false};
    partition.move_centers(means);

    const LloydResult previous = result;
    LloydOptions remaining_options = options;
    remaining_options.max_iterations -= previous.iteration_count + 1;
    remaining_options.expected_objective = previous.objective;
    result = run_lloyd(partition, remaining_options);
    result.iteration_count += previous.iteration_count + 1;
    // A gain that is only rounding error would cause an infinite loop.
    if (result.objective >= previous.objective) break;
  }
  return result;
}

}  // namespace pgc::kmeans
