#include "methods/density/eps_selection.h"

#include <cmath>

#include "methods/density/k_distances.h"
#include "methods/density/row_weight.h"
#include "methods/resolution.h"
#include "neighbors/core_distances.h"

namespace pgc::density {
namespace {

constexpr double kGrowthFactor = 1.3;
// Small clusters with more of the weight are not the tails of large ones.
constexpr double kMaxTailFraction = 0.1;

// Replaces an eps of 0, which is not a valid option value, with half the minimum distance between distinct
// points.
double compute_min_eps(InputView points) {
  Input unweighted = Input::make_copy(points);
  unweighted.get_weights().assign(points.size(), 1);
  const Buffer<double> nearest_distances = compute_core_distances(unweighted, 2);
  double min_distance = INFINITY;
  for_each_index({0, nearest_distances.size()}, 2, [&](size_t i) {
    min_distance = nearest_distances[i] > 0 ? std::min(min_distance, nearest_distances[i]) : min_distance;
  });
  const double half_distance = points.space.to_distance(min_distance) / 2;
  return std::isfinite(min_distance) && half_distance > 0 ? half_distance : 1;
}

// Increases `knee` to the resolution of `dataset`.
double compute_initial_eps(const Dataset& dataset, RowWeight row, double knee, double min_points) {
  // Includes the diagonal neighbors of a square grid, but does not cross an empty cell.
  constexpr double kStepMargin = 1.5;
  // Most rows have `min_points` duplicates, so only the distinct rows show the density.
  if (knee == 0 && row.get_min_size() > min_points && dataset.input.size() >= kMinDensityPointCount)
    knee = estimate_knee(dataset.input, row.get_min_size());
  double eps = knee;
  for (const double step : estimate_grid_steps(dataset)) eps = std::max(eps, kStepMargin * step);
  return eps > 0 ? eps : compute_min_eps(dataset.input);
}

// A small cluster is one that sampling noise can produce.
struct ClusterCounts {
  ClusterCounts(InputView points, const DbscanResult& result, RowWeight row) {
    Buffer<double> sizes(result.cluster_count, 0.0);
    for_each_index({0, points.size()}, 4, [&](size_t i) {
      if (result.labels[i] != kNoise) sizes[result.labels[i]] += points.weights[i];
    });
    const double threshold = get_weight_threshold(row.get_significant_size());
    double small_weight = 0;
    for_each_index({0, sizes.size()}, 4, [&](size_t c) {
      ++(sizes[c] < threshold ? small_count : large_count);
      if (sizes[c] < threshold) small_weight += sizes[c];
    });
    has_only_small_tails = small_weight < get_weight_threshold(kMaxTailFraction * row.row_count * row.weight);
  }

  size_t large_count = 0;
  size_t small_count = 0;
  bool has_only_small_tails = false;
};

// DBSCAN for the values initial_eps * kGrowthFactor^step. No step is run twice for its counts.
class EpsSequence {
 public:
  EpsSequence(const Dataset& dataset, RowWeight row, double initial_eps, double min_points)
      : dataset_(dataset), row_(row), initial_eps_(initial_eps), min_points_(min_points) {}

  // Steps must first be requested in ascending order.
  ClusterCounts count_clusters(size_t step) {
    if (step == counts_.size()) {
      last_run_.reset();
      last_run_ = run_step(step);
      counts_.emplace_back(dataset_.input, last_run_->result, row_);
    }
    return counts_[step];
  }
  // Retains the result of `step`, the best so far, if it is the last that was run.
  void select_step(size_t step) {
    if (step == selected_step_ && selected_run_) return;
    selected_step_ = step;
    selected_run_ = step + 1 == counts_.size() ? std::exchange(last_run_, std::nullopt) : std::nullopt;
  }
  size_t get_selected_step() const { return selected_step_; }
  DbscanRun get_selected_run() && {
    return selected_run_ ? std::move(*selected_run_) : run_step(selected_step_);
  }

 private:
  DbscanRun run_step(size_t step) const {
    double eps = initial_eps_;
    for (size_t i = 0; i < step; ++i) eps *= kGrowthFactor;
    return run_with_eps(dataset_, eps, min_points_);
  }

  const Dataset& dataset_;
  RowWeight row_;
  double initial_eps_;
  double min_points_;
  // By step.
  std::vector<ClusterCounts> counts_;
  std::optional<DbscanRun> last_run_;
  size_t selected_step_ = 0;
  std::optional<DbscanRun> selected_run_;
};

// Along a line any gap splits a cluster, and the largest random gap among n points is about ln n times
// their mean spacing, which exceeds the knee. Selects the first step whose clusters persist for
// kMinStableStepCount steps, or step 0 if there is none.
void select_stable_step(EpsSequence& sequence) {
  constexpr size_t kMinStableStepCount = 2;
  constexpr size_t kMaxStepCount = 12;
  for (size_t step = 1; step <= kMaxStepCount; ++step) {
    const ClusterCounts stable_counts = sequence.count_clusters(sequence.get_selected_step());
    const ClusterCounts counts = sequence.count_clusters(step);
    if (counts.large_count != stable_counts.large_count ||
        (!stable_counts.has_only_small_tails && counts.small_count != stable_counts.small_count)) {
      sequence.select_step(step);
    } else if (step == sequence.get_selected_step() + kMinStableStepCount) {
      return;
    }
  }
  sequence.select_step(0);
}

}  // namespace

DbscanRun run_with_eps(const Dataset& dataset, double eps, double min_points) {
  const InputView points = dataset.input;
  const double radius = add_rounding_error(dataset, eps);
  return {eps, radius, run_dbscan(points, points.space.to_reduced_radius(radius), min_points)};
}

// At the knee, the sparse tails of a large cluster break into small ones. A larger eps absorbs them, and is
// better as long as the large clusters stay separate.
DbscanRun run_with_selected_eps(const Dataset& dataset, double knee, double min_points) {
  // The gaps in a tail are relatively widest in one dimension, where a run is also fastest.
  const bool is_line = has_one_numeric_feature(dataset);
  const size_t max_step_count = is_line ? 18 : 6;
  const size_t max_steps_without_gain = is_line ? 6 : 2;
  const RowWeight row(dataset);
  EpsSequence sequence(dataset, row, compute_initial_eps(dataset, row, knee, min_points), min_points);
  ClusterCounts best_counts = sequence.count_clusters(0);
  sequence.select_step(0);
  if (dataset.input.size() >= kMinDensityPointCount && (is_line || !best_counts.has_only_small_tails)) {
    select_stable_step(sequence);
    best_counts = sequence.count_clusters(sequence.get_selected_step());
  }
  if (!best_counts.has_only_small_tails) return std::move(sequence).get_selected_run();
  const size_t last_step = sequence.get_selected_step() + max_step_count;
  for (size_t step = sequence.get_selected_step() + 1;
       step <= std::min(last_step, sequence.get_selected_step() + max_steps_without_gain) &&
       best_counts.small_count > 0;
       ++step) {
    const ClusterCounts counts = sequence.count_clusters(step);
    if (counts.large_count != best_counts.large_count) break;
    if (counts.small_count >= best_counts.small_count) continue;
    sequence.select_step(step);
    best_counts = counts;
  }
  return std::move(sequence).get_selected_run();
}

}  // namespace pgc::density
