#include "methods/kmeans/lloyd.h"

#include <cmath>
#include <optional>

#include "linalg/decompositions.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

// Adding and removing points of large weight can cancel the weight of the remaining points.
bool has_valid_weights(const ClusterSums& sums) {
  for (size_t c = 0; c < sums.get_cluster_count(); ++c) {
    if (sums.get_point_count(c) > 0 && !(sums.get_weight(c) > 0)) return false;
  }
  return true;
}

bool has_empty_cluster(const ClusterSums& sums) {
  for (size_t c = 0; c < sums.get_cluster_count(); ++c) {
    if (sums.get_point_count(c) == 0) return true;
  }
  return false;
}

// Moves the centers of empty clusters to the points of highest weighted cost. Returns false if every point
// coincides with its center.
bool relocate_empty_clusters(const Partition& partition, Matrix& centers) {
  const Points& points = partition.get_points();
  const ClusterSums& sums = partition.get_sums();
  Buffer<double> negated_costs(points.size());
  parallel_for(points.size(), 32 + points.dims(), [&](size_t i) {
    negated_costs[i] =
        sums.get_point_count(partition.get_label(i)) < 2 ? 0 : -points.weights[i] * partition.compute_cost(i);
  });

  const Buffer<uint32_t> cost_order = argsort(negated_costs.data(), negated_costs.size());
  Matrix new_centers(0, centers.column_count());
  for_each_index({0, centers.row_count()}, centers.column_count(), [&](size_t c) {
    if (sums.get_point_count(c) > 0 || new_centers.row_count() == negated_costs.size() ||
        negated_costs[cost_order[new_centers.row_count()]] == 0)
      return;
    add_center_from_point(points.space, points[cost_order[new_centers.row_count()]], new_centers);
    centers.set_row(c, new_centers[new_centers.row_count() - 1]);
  });
  return new_centers.row_count() > 0;
}

// With overlapping clusters, centers move in the same direction for about 100 iterations. Scaling the update
// by a factor below 2 still lowers the objective, and halves the iteration count.
class OverRelaxation {
 public:
  // Extends the step to `means` by a factor that increases with the cosine between consecutive steps. Returns
  // the fraction of the unextended step's gain that remains.
  double extend_step(const Partition& partition, Matrix& means) {
    const Matrix previous_step = std::exchange(step_, Matrix(means.row_count(), means.column_count()));
    double inner_product = 0;
    double squared_norm = 0;
    for_each_index({0, means.row_count()}, 8 * means.column_count(), [&](size_t c) {
      for (size_t j = 0; j < means.column_count(); ++j)
        step_[c][j] = means[c][j] - partition.get_centers()[c][j];
      squared_norm += partition.get_sums().get_weight(c) * compute_dot_product(step_.get_row(c), step_[c]);
      if (previous_step.row_count() > 0)
        inner_product +=
            partition.get_sums().get_weight(c) * compute_dot_product(step_.get_row(c), previous_step[c]);
    });
    const double previous_squared_norm = std::exchange(squared_norm_, squared_norm);
    if (!(inner_product > 0 && previous_squared_norm > 0)) return 1;
    const double extrapolation =
        0.9 * std::min(1.0, inner_product / std::sqrt(squared_norm) / std::sqrt(previous_squared_norm) + 0.2);
    for_each_index({0, means.get_values().size()}, 2,
                   [&](size_t i) { means.get_values()[i] += extrapolation * step_.get_values()[i]; });
    return 1 - extrapolation * extrapolation;
  }

 private:
  Matrix step_;
  double squared_norm_ = 0;
};

}  // namespace

void remove_empty_clusters(Partition& partition) {
  if (!has_empty_cluster(partition.get_sums())) return;
  Matrix nonempty_centers(0, partition.get_centers().column_count());
  for_each_index({0, partition.get_centers().row_count()}, nonempty_centers.column_count(), [&](size_t c) {
    if (partition.get_sums().get_point_count(c) > 0) nonempty_centers.add_row(partition.get_centers()[c]);
  });
  partition.move_centers(nonempty_centers);
}

LloydResult run_lloyd(Partition& partition, const LloydOptions& options) {
  std::optional<ProgressPhase> phase;
  if (!options.is_trial) phase.emplace("refining centers");

  LloydResult result{.objective = options.expected_objective};
  bool is_objective_current = false;
  // Without a limit, duplicate points that differ from their mean by a rounding error would alternate between
  // two centers indefinitely.
  size_t remaining_relocation_count = 32;
  // The final iteration must start from sums without accumulated rounding errors.
  bool was_converged = false;
  OverRelaxation over_relaxation;
  while (result.iteration_count < options.max_iterations) {
    check_for_interrupts();
    const bool can_be_last = was_converged || result.iteration_count + 1 == options.max_iterations;
    if ((can_be_last && !options.is_trial) || !has_valid_weights(partition.get_sums()))
      partition.recompute_sums();

    Matrix centers = partition.compute_optimal_centers();
    const bool has_relocated = remaining_relocation_count > 0 && has_empty_cluster(partition.get_sums()) &&
                               relocate_empty_clusters(partition, centers);
    remaining_relocation_count -= has_relocated ? 1 : 0;
    const bool use_over_relaxation =
        options.use_over_relaxation && !can_be_last && !has_empty_cluster(partition.get_sums());
    const double gain_fraction = use_over_relaxation ? over_relaxation.extend_step(partition, centers) : 1;
    const IterationDelta delta = partition.move_centers(centers);
    const size_t reassigned_count = delta.reassigned_count;
    // Repeating the last iteration with recomputed sums does not count as an iteration.
    if (!(was_converged && reassigned_count == 0)) ++result.iteration_count;

    // result.objective is an upper bound, so it is recomputed before the tolerance test stops the fit.
    const auto is_gain_below_tolerance = [&] {
      return options.tolerance > 0 && delta.gain <= gain_fraction * options.tolerance * result.objective;
    };
    is_objective_current = reassigned_count > 0 && !has_relocated &&
                           !has_empty_cluster(partition.get_sums()) && is_gain_below_tolerance();
    if (is_objective_current) result.objective = partition.compute_objective();
    result.converged = reassigned_count == 0 || (is_objective_current && is_gain_below_tolerance());
    if (result.converged && (can_be_last || options.is_trial)) break;
    was_converged = result.converged;

    // reassigned_count decreases approximately geometrically.
    if (phase)
      phase->set_progress(1 - std::log1p(reassigned_count) / std::log1p(partition.get_points().size()));
  }
  if (!is_objective_current) result.objective = partition.compute_objective();
  return result;
}

}  // namespace pgc::kmeans
